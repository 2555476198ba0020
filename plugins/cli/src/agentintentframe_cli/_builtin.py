"""The built-in commands, offered through the same hook as any other. Their names are reserved."""

from ._hooks import hookimpl

# Here rather than in each command, so that `aif --help` imports none of them.
SUMMARIES = {
    "run": "Run a frame, and print the checked answer.",
    "batch": "Run a frame for each item of a file or a folder, under one budget.",
    "check": "Validate a frame or a policy, and preview a run at no cost.",
    "runs": "List the runs in the journal, or show one step by step.",
    "approvals": "List what waits for a person; approve, reject or resolve it.",
    "resume": "Go on with a run that is pending, or was stopped.",
    "cancel": "End an unfinished run for good, and list what it has done.",
    "replay": "Verify a recorded run, and derive its outcome again, offline.",
    "whatif": "Judge recorded runs under another policy or other criteria.",
    "costs": "Sum what model calls have cost.",
    "writeoff": "Take calls that got no reply off the books.",
    "erase": "Erase the content of runs that have ended.",
    "policy": "Test a policy against a table of cases.",
    "plugins": "List the executors, checks, stores and commands installed.",
}


@hookimpl
def aif_commands() -> dict[str, str]:
    return {name: f"{__package__}._{name}:{name}" for name in SUMMARIES}
