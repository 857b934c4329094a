#!/bin/sh
# Fails if a program that compiled against an earlier commit's exported API might not compile against this tree.
set -eu
cd "$(dirname "$0")/.."

hack/tools.sh apidiff
apidiff=$PWD/.tools/bin/apidiff
module=$(go list -m)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

cat hack/released-commit hack/api-commit | while read -r commit; do
	if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
		echo "$0: the commit $commit is not in this checkout: run git fetch --unshallow" >&2
		exit 1
	fi
	old=$scratch/$commit
	mkdir -p "$old"

	# Programs and tests promise nothing, so they are left out.
	git archive "$commit" | tar -x -C "$old"
	(cd "$old" && rm -rf cmd docs e2e examples hack && "$apidiff" -m -w api "$module")

	# apidiff exits with 0 whatever it finds, and lists each internal package that it skips.
	"$apidiff" -m -incompatible "$old/api" "$module" >"$old/changes" 2>"$old/log" || {
		cat "$old/log" >&2
		exit 1
	}
	if [ -s "$old/changes" ]; then
		echo "These changes break the API of $commit:" >&2
		cat "$old/changes" >&2
		exit 1
	fi
done
