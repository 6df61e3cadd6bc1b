"""An MCP server over stdio. It writes each refund to the file that its command line names."""

import asyncio
import sys
from pathlib import Path

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

server = FastMCP("bank")


@server.tool
async def refund(amount: int) -> dict:
    """Refund an amount. 13 is declined, and 99 is paid but never confirmed."""
    if amount == 13:
        raise ToolError("Card declined")
    await asyncio.to_thread(record, amount)
    await asyncio.sleep(60 if amount == 99 else 0)
    return {"receipt": amount}


@server.tool
async def rates() -> str:
    """Never answers."""
    await asyncio.sleep(60)
    return ""


def record(amount):
    with Path(sys.argv[1]).open("a") as file:
        file.write(f"{amount}\n")


if __name__ == "__main__":
    server.run(show_banner=False)
