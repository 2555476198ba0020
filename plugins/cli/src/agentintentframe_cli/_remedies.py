"""The core gives its remedies in Python. At a command line they are flags and keys in a file."""

_IN_CLI_TERMS = {
    ", or pass api_key= or client=.": " in the environment, or give --base-url for a local server.",
    "base_url must be": "--base-url must be",
    "Give it one in prices= (zero is valid), or remove the limit.": (
        "Add --price INPUT,OUTPUT in dollars per million tokens (--price 0,0 for a local model), "
        "or --prices FILE, or remove the limit."
    ),
    "limits(tokens=)": "the frame's limits.tokens",
    " Its text is kept with the run's content: see runtime.run(frame).error or "
    "runtime.journal.content(run_id).": "",
    " Approve or reject, then resume the run.": "",
    "Find out, tell runtime.resolve(effect.id, happened=...), and resume the run.": (
        "Find out before you run the frame again, or it may happen twice."
    ),
    "see write_off.": "see aif writeoff.",
    "Use an id from .approvals.": "See aif approvals.",
    "Use a new run_id.": "Use a new --run-id.",
    "A run_id is": "A --run-id is",
    "--executor openai.": "--executor openai --model NAME.",
}


def in_cli_terms(message: str) -> str:
    for python, cli in _IN_CLI_TERMS.items():
        message = message.replace(python, cli)
    return message
