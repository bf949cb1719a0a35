#!/bin/sh
# `ADD` of a git repository. It leaves the files in /git/tree, and the ids of what it fetched in /git/ids.
# Arguments: URL REFERENCE keep|drop, the last for the .git folder.
set -eu

server_of() { printf '%s\n' "$1" | cut -d/ -f1-3; }

command -v git >/dev/null || exit 127
reference=$2

# A login in the URL stays out of the repository's settings, which the image may keep.
url=$(printf '%s\n' "$1" | sed 's|//[^/]*@|//|')
git config --global "url.$(server_of "$1")/.insteadOf" "$(server_of "$url")/"

mkdir /git/tree
cd /git/tree
git -c init.defaultBranch=master init --quiet --template=
git remote add -- origin "$url"

# A server may have no shallow fetch, or give out a commit only as part of a branch.
if git fetch --quiet --no-tags --depth 1 -- origin "$reference" 2>/dev/null; then
    wanted=FETCH_HEAD
else
    git fetch --quiet --tags origin '+refs/heads/*:refs/heads/*' --update-head-ok
    wanted=$reference
    [ "$wanted" != HEAD ] || wanted=$(git ls-remote origin HEAD | cut -f1)
fi
if ! commit=$(git rev-parse --quiet --verify "$wanted^{commit}"); then
    echo "it has no branch, tag or commit named $reference"
    exit 1
fi
printf '%s\n' "$commit" "$(git rev-parse "$wanted")" >/git/ids

# Keep the name that was asked for, so that `git describe` knows it.
if [ "$wanted" = FETCH_HEAD ]; then
    case $(cut -f3 .git/FETCH_HEAD) in
    "tag '"*) git update-ref "refs/tags/${reference#refs/tags/}" FETCH_HEAD ;;
    "branch '"*) git update-ref "refs/heads/${reference#refs/heads/}" FETCH_HEAD ;;
    esac
fi
git checkout --quiet --force --detach "$commit"
git submodule --quiet update --init --recursive

if [ "$3" = drop ]; then
    find . -name .git -prune -exec rm -rf {} +
else
    rm -rf .git/FETCH_HEAD .git/logs
fi
