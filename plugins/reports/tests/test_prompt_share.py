import agentintentframe as aif


def ask():
    return aif.request("research.summarize").objective("Summarise the incident.")


def test_prompt_share_counts_only_what_a_prompt_may_read():
    plain = aif.prompt_share(ask().build())
    hidden = aif.prompt_share(ask().min_confidence(0.75).limits(cost_usd=1).build())
    shown = aif.prompt_share(ask().max_tokens(300).build())
    assert plain["prompt_paths"] == hidden["prompt_paths"] == ["objective"]
    assert plain["prompt_bytes"] == hidden["prompt_bytes"] == len('"Summarise the incident."')
    assert hidden["total_sections"] == plain["total_sections"] + 2
    assert "criteria.0.args.limit" in shown["prompt_paths"]
