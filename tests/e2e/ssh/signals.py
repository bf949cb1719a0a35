"""Signals commands in this folder's box, and prints how each ended."""

import asyncio

import asyncssh


async def main():
    proxy = ["lbox", "ssh", "--stdio"]
    async with asyncssh.connect("box", proxy_command=proxy, known_hosts=None) as connection:
        for name in ["USR1", "TERM", "KILL"]:
            process = await connection.create_process(
                "trap 'echo caught USR1; exit 9' USR1; (echo ready; exec sleep 999) & wait"
            )
            await process.stdout.readline()
            process.send_signal("UNKNOWN")
            process.send_signal(name)
            ended = await process.wait()
            how = f"signal {ended.exit_signal[0]}" if ended.exit_signal else f"status {ended.exit_status}"
            print(ended.stdout + how)


asyncio.run(main())
