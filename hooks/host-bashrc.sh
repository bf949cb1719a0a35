# shellcheck shell=bash
# The first ~/.bashrc of a box on the host image. The prompt tells its shells from the host's.
PS1='\[\e[1;36m\]\u@\h\[\e[0m\]:\[\e[1;34m\]\w\[\e[0m\]\$ '
