#!/bin/sh
# Links each named tool into .tools/bin, installing it first if need be.
# Sources, in order: KUBEBUILDER_ASSETS, PATH, Debian, micromamba, then setup-envtest or go install.
# With KUBERNETES_VERSION set, a Kubernetes program of any other version is skipped.
set -eu

requested=$(echo "${KUBERNETES_VERSION:-}" | tr -d 'vV ')
# The default is the newest release that conda-forge has. Later ones come from setup-envtest, which lacks kube-proxy.
case $requested in
1.31) KUBERNETES=1.31.4 ;;
1.32) KUBERNETES=1.32.3 ;;
1.33) KUBERNETES=1.33.4 ;;
"" | 1.34) KUBERNETES=1.34.3 ;;
1.[0-9][0-9] | 1.[0-9][0-9].[0-9]*) KUBERNETES=$requested ;;
*) echo "$0: KUBERNETES_VERSION is \"$KUBERNETES_VERSION\": give a version such as 1.37 or 1.31.4" >&2 && exit 1 ;;
esac
SETUP_ENVTEST=0.25.3
ETCD=3.4.16
HELM=4.2.0
GOLANGCI_LINT=2.12.2
ACTIONLINT=1.7.12
SYFT=1.44.0
GOVULNCHECK=1.10.0

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

conda_package() {
	case $1 in
	kube-apiserver | kube-controller-manager | kube-scheduler | kube-proxy | kubeadm) echo "kubernetes-server=$KUBERNETES" ;;
	kubectl) echo "kubernetes-client=$KUBERNETES" ;;
	# conda-forge's etcd is old, so a later Kubernetes gets the one that setup-envtest brings with it.
	etcd) [ "$(echo "$KUBERNETES" | cut -d. -f2)" -le 34 ] && echo "etcd=$ETCD" ;;
	helm) echo "kubernetes-helm=$HELM" ;;
	golangci-lint) echo "golangci-lint=$GOLANGCI_LINT" ;;
	actionlint) echo "actionlint=$ACTIONLINT" ;;
	syft) echo "syft=$SYFT" ;;
	*) return 1 ;;
	esac
}

debian_package() {
	case $1 in
	haproxy | prometheus) echo "$1" ;;
	nft) echo nftables ;;
	qemu-system-x86_64) echo qemu-system-x86 ;;
	mke2fs) echo e2fsprogs ;;
	ip | ss) echo iproute2 ;;
	*) return 1 ;;
	esac
}

is_requested_version() {
	[ -n "$requested" ] || return 0
	case ${1##*/} in
	kube-apiserver | kube-proxy) reported=$("$1" --version) ;;
	kubectl) reported=$("$1" version --client) ;;
	*) return 0 ;;
	esac
	echo "$reported" | grep -Eq " v$requested([^0-9]|\$)"
}

# Each from_* function prints the tool's path, or fails so that the next is tried.

from_assets() {
	[ -n "${KUBEBUILDER_ASSETS:-}" ] && [ -x "$KUBEBUILDER_ASSETS/$1" ] &&
		echo "$(cd "$KUBEBUILDER_ASSETS" && pwd)/$1"
}

from_path() {
	found=$(command -v "$1") && [ "$found" != "$tools/bin/$1" ] && echo "$found"
}

# Unpacks the package and the libraries that this machine lacks, which needs no root and starts no service.
from_debian() (
	package=$(debian_package "$1") && command -v apt-get >/dev/null || exit 1
	root=$tools/debian/$1
	if [ ! -x "$root/run" ]; then
		echo "unpacking Debian's $package" >&2
		rm -rf "$root" && mkdir -p "$root/apt/lists/partial" && cd "$root/apt" || exit 1
		apt() { apt-get -q -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" "$@"; }
		apt update >&2 && apt download "$package" $(apt install -s --no-install-recommends "$package" | awk '/^Inst/ { print $2 }') >&2 || exit 1
		for archive in *.deb; do dpkg -x "$archive" "$root" || exit 1; done
		cd "$root" && rm -r apt || exit 1
		libraries=$(find "$root" -type d -name '*-linux-gnu*' | paste -sd:)
		program=$(find "$root" -type f -path "*bin/$1" | head -n 1)
		printf '#!/bin/sh\nLD_LIBRARY_PATH="%s" exec "%s" "$@"\n' "$libraries" "$program" >run && chmod +x run || exit 1
	fi
	echo "$root/run"
)

from_micromamba() {
	package=$(conda_package "$1") || return 1
	prefix=$tools/conda/$(echo "$package" | tr '=' '-')
	if [ ! -x "$prefix/bin/$1" ]; then
		command -v micromamba >/dev/null || return 1
		echo "installing $1 with micromamba" >&2
		micromamba create -q -y -p "$prefix" --override-channels -c conda-forge "$package" >&2 || return 1
	fi
	echo "$prefix/bin/$1"
}

from_go() {
	case $1 in
	helm) go_install helm.sh/helm/v4/cmd/helm "$HELM" ;;
	golangci-lint) go_install github.com/golangci/golangci-lint/v2/cmd/golangci-lint "$GOLANGCI_LINT" ;;
	actionlint) go_install github.com/rhysd/actionlint/cmd/actionlint "$ACTIONLINT" ;;
	syft) go_install github.com/anchore/syft/cmd/syft "$SYFT" ;;
	govulncheck) go_install golang.org/x/vuln/cmd/govulncheck "$GOVULNCHECK" ;;
	kube-apiserver | kubectl | etcd)
		# envtest has only some patch versions, so take its newest unless one is requested.
		version=$(echo "${requested:-${KUBERNETES%.*}}.x" | cut -d. -f1-3)
		envtest=$(go_install sigs.k8s.io/controller-runtime/tools/setup-envtest "$SETUP_ENVTEST") &&
			assets=$("$envtest" use "$version" --bin-dir "$tools/envtest" -p path) &&
			echo "$assets/$1"
		;;
	*) return 1 ;;
	esac
}

go_install() {
	binary=$tools/go/$2/${1##*/}
	if [ ! -x "$binary" ]; then
		echo "installing $1 with go install" >&2
		GOBIN=${binary%/*} go install "$1@v$2" >&2 || return 1
	fi
	echo "$binary"
}

locate() {
	for source in from_assets from_path from_debian from_micromamba from_go; do
		if candidate=$($source "$1") && is_requested_version "$candidate"; then
			echo "$candidate"
			return
		fi
	done
	return 1
}

mkdir -p "$tools/bin"
for tool; do
	if ! path=$(locate "$tool"); then
		echo "$0: cannot find or install $tool${requested:+ for Kubernetes $requested}: put it on PATH and try again" >&2
		exit 1
	fi
	[ "$(readlink "$tools/bin/$tool")" = "$path" ] || ln -sf "$path" "$tools/bin/$tool"
done
