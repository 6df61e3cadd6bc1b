"""Say in one safe line why some data was not taken."""

from pydantic import ValidationError

from agentkit._common.secrets import describe, safe_message


def problems_in(error: BaseException) -> str:
    if not isinstance(error, ValidationError):
        return describe(error)
    problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
    return safe_message(ValueError("; ".join(problem.removeprefix(": ") for problem in problems)))
