# Functions for the scripts in this folder. Tests start their own servers, so a
# package that would start a service is unpacked under .tools instead of installed.

tools="${TOOLS:-$(cd "$(dirname "$0")/../../../.." && pwd)/.tools}"

# need PROGRAM WHAT ends the script, saying how to go on, unless PROGRAM is there.
need() {
	command -v "$1" >/dev/null && return
	echo "$1 is needed to install $2" >&2
	exit 1
}

as_root() {
	if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

apt_get() {
	as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -y -o DPkg::Lock::Timeout=600 "$@"
}

# apt_install PACKAGE... installs packages that have no service.
apt_install() {
	need apt-get "$*: run the tests on Debian or Ubuntu."
	apt_get update
	apt_get install --no-install-recommends "$@" >/dev/null
}

# apt_unpack FOLDER PACKAGE puts a package's files in .tools/FOLDER.
apt_unpack() (
	mkdir -p "$tools/$1"
	cd "$tools/$1"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$2"
	dpkg-deb -x "$2"_*.deb .
	rm "$2"_*.deb
)

# conda_install FOLDER PACKAGE... installs from conda-forge into .tools/FOLDER.
conda_install() {
	prefix="$tools/$1"
	shift
	[ "$(cat "$prefix/installed" 2>/dev/null)" = "$*" ] && return
	need micromamba "$* from conda-forge: see https://mamba.readthedocs.io, and put it on PATH."
	rm -rf "$prefix"
	micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
	echo "$*" >"$prefix/installed"
}

# pip_install FOLDER ARGUMENT... installs into a virtual environment, .tools/FOLDER.
# Compiling every module ahead of time would take longer than the download.
pip_install() {
	venv="$tools/$1"
	shift
	[ "$(cat "$venv/installed" 2>/dev/null)" = "$*" ] && return
	python3 -m venv --clear "$venv"
	"$venv/bin/pip" install --quiet --no-compile --disable-pip-version-check "$@"
	echo "$*" >"$venv/installed"
}
