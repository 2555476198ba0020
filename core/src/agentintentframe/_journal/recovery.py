"""Close the record of a run whose owner died, assuming the worst of whatever was under way."""

from .._models.prices import to_usd
from . import records
from .log import RunLog


def recover(log: RunLog) -> None:
    """Bring a run's log to rest after its process died.

    Each model call in flight is charged its reservation, and each effect under way becomes unknown.
    """
    for member in log.family():
        if member.records and member.state.status == "running":
            _recover(member)


def _recover(log: RunLog) -> None:
    state = log.state
    seconds = state.stop.seconds if state.stop else 0.0
    seconds += max(0.0, state.updated_at - state.pass_began_at)
    attempts = 0
    for call in list(state.model_calls.values()):
        if call.reserved is not None:
            attempts = call.reserved.attempt
            if call.booked is None:
                log.append(_lost(call.reserved))
    for name, effect in list(state.effects.items()):
        if effect.status == "running":
            log.append(records.EffectUnknown(effect=name, tool=effect.record.tool, error=None))
    log.append(records.RunInterrupted(by="crash", attempts=attempts, seconds=seconds))


def _lost(reserved: records.ModelReserved) -> records.ModelCall:
    return records.ModelCall(
        call=reserved.call,
        attempt=reserved.attempt,
        model=reserved.model,
        input_tokens=reserved.input_tokens,
        output_tokens=reserved.output_tokens,
        cached_tokens=0,
        cache_write_tokens=0,
        cost_picos=reserved.reserved_picos,
        cost_usd=to_usd(reserved.reserved_picos),
        estimated=True,
        failure="LOST",
        answered_by=None,
        sent=None,
        finish_reason=None,
        price_source=None,
        picos_per_token=None,
    )
