#!/bin/sh
# Fails if the newest release's examples, which the guides tell users to copy, do not compile against this tree.
set -eu
cd "$(dirname "$0")/.."
tree=$PWD
module=$(go list -m)
commit=$(tail -n 1 hack/releases | cut -d ' ' -f 1)
if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
	echo "$0: the commit $commit is not in this checkout: run git fetch --unshallow" >&2
	exit 1
fi

copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
git archive "$commit" go.mod go.sum examples/rack-ccm examples/census | tar -x -C "$copy"
cat go.sum >>"$copy/go.sum"
cd "$copy"

# Where the API is broken on purpose, this is the changelog's step, as a user would take it.
if [ -f "$tree/hack/upgrade-steps.patch" ]; then
	git apply "$tree/hack/upgrade-steps.patch"
fi

# The copy is a module of its own, as a user's is, and its examples import each other rather than today's.
go mod edit -module example.com/released -require "$module@v0.0.0" -replace "$module=$tree"
for file in $(grep -rl --include='*.go' "\"$module/examples/" examples); do
	sed "s|\"$module/examples/|\"example.com/released/examples/|" "$file" >"$file.new"
	mv "$file.new" "$file"
done

# go vet compiles the tests too, which use cloudtest.
if ! GOWORK=off go vet -mod=mod ./...; then
	echo "$0: this tree breaks programs that were written for $commit: see Compatibility in CONTRIBUTING.md" >&2
	exit 1
fi
