"""Prints the median milliseconds of `git status` through the guard, and with a copy of the git folder.

Runs in a box. The argument is the number of runs.
"""

import statistics
import subprocess
import sys
import time

FUSE = b"65735546\n"
COPY = "/var/tmp/unguarded.git"


def status(folder):
    start = time.perf_counter()
    subprocess.run(["git", "--git-dir", folder, "--work-tree", ".", "status"], check=True, stdout=subprocess.DEVNULL)
    return (time.perf_counter() - start) * 1000


if subprocess.check_output(["stat", "-f", "-c", "%t", ".git"]) != FUSE:
    sys.exit("the git guard is not in place")
subprocess.run(["cp", "-r", ".git", COPY], check=True)
# In turns, so that a busy moment costs both the same. The first turn warms the caches.
turns = [(status(".git"), status(COPY)) for _ in range(int(sys.argv[1]) + 1)][1:]
print(*(statistics.median(times) for times in zip(*turns)))
