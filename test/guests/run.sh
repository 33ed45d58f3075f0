#!/bin/bash
# run.sh SOURCE.tar.gz [GUEST...]: builds that source, and tests it in those guests, or in all but
# "bursts", one at a time. It needs root on x86-64. Each guest's output is kept in $GUEST_CACHE.
# GUEST_FILTER is a regular expression that chooses tests by "SUITE: NAME".
# shellcheck disable=SC2317
set -euo pipefail
HERE=$(dirname "$(realpath "$0")")
SOURCE=$1
RELEASE=${GUEST_RELEASE:-trixie}
MIRROR=${GUEST_MIRROR:-http://deb.debian.org/debian}
CACHE=$(realpath -m "$GUEST_CACHE/$RELEASE")
# shellcheck source=test/guests/images.bash
. "$HERE/images.bash"

# A guest's traits set it up, here and in init.sh, and choose its tests, in inside.sh. guest.bats checks
# that each took effect. "perf" and "timer" say which clock an ordinary user must get.
# Every guest runs guest.bats and the README's examples. A test takes seconds to emulate, so a guest runs
# only those of the recorder's suites on which its traits bear.
#	name      runs in  arch   CPUs  traits                                     record-*.bats
TABLE="	debian    qemu     amd64  1     timer                                      harmless
	strict    qemu     amd64  8     perf,yama,hidepid,no-overcommit,backports  services,waits,counts,clocks
	hardened  qemu     amd64  1     timer,paranoid-2,hardened                  wrapper
	aarch64   qemu     arm64  1     perf,low-rate                              exact,heap
	gvisor    gvisor   amd64  -     timer                                      calls,harmless
	glibc     chroot   amd64  -     no-debug-files                             calls,counts,unseen,exact,harmless,hooks,inert,heap
	bursts    qemu     amd64  4     perf,backports                             -"

declare -A KERNEL_ARGUMENTS=(
	[perf]=sysctl.kernel.perf_event_paranoid=2
	[paranoid-2]=sysctl.kernel.perf_event_paranoid=2
	[low-rate]=sysctl.kernel.perf_event_max_sample_rate=10000
	[yama]=sysctl.kernel.yama.ptrace_scope=1
	[no-overcommit]=sysctl.vm.overcommit_memory=2
)
declare -A QEMU=(
	[amd64]="qemu-system-x86_64 -machine q35 -cpu max,la57=off,erms=off,fsrm=off"
	[arm64]="qemu-system-aarch64 -machine virt -cpu max,sve=off,sme=off,pauth-impdef=on"
)
declare -A CONSOLE=([amd64]=ttyS0 [arm64]=ttyAMA0)
# Warnings reach the console. Mitigations, and any clock but the TSC, are very slow to emulate.
BOOT="panic=-1 loglevel=5 systemd.show_status=no mitigations=off tsc=reliable"
KERNEL_TROUBLE='WARNING:|BUG:|Oops|Kernel panic|Call [Tt]race:|detected stall|blocked for more than|Out of memory'

# Each run_in_* function runs inside.sh in the guest that $arch, $cpus and $settings describe.
run_in_qemu() {
	local suite=$RELEASE arguments="console=${CONSOLE[$arch]} $BOOT" word qemu
	[[ ,$traits, != *,backports,* ]] || suite=$RELEASE-backports
	make_kernel "$arch" "$suite"
	for word in ${traits//,/ }; do
		arguments+=" ${KERNEL_ARGUMENTS[$word]-}"
	done
	for word in "${settings[@]}"; do
		arguments+=" ${word%%=*}=\"${word#*=}\""
	done
	read -ra qemu <<<"${QEMU[$arch]}"
	# The clock follows the instructions that are run, so a busy host causes no timeout. QEMU can do so
	# only by running the CPUs in turn, and the bursts look for races between them.
	[ "$name" = bursts ] || qemu+=(-icount shift=1)
	in_root "$arch" timeout --foreground 2h "${qemu[@]}" -accel tcg -smp "$cpus" -m 3G \
		-nodefaults -display none -nic none -no-reboot -serial stdio \
		-kernel "/cache/${KERNEL##*/}/vmlinuz" -initrd "/cache/${KERNEL##*/}/initrd" -append "$arguments" \
		-drive "if=virtio,format=raw,file=/cache/$arch.ext4,snapshot=on" \
		-drive "if=virtio,format=raw,file=/cache/$arch.prof.ext4,snapshot=on" \
		-drive "if=virtio,format=raw,file=/cache/$arch.kept"
}

run_in_chroot() {
	in_root "$arch" "${settings[@]}" setpriv --reuid=1000 --regid=1000 --clear-groups /prof/test/guests/inside.sh
}

run_in_gvisor() {
	local bundle=$CACHE/gvisor
	rm -rf "$bundle"
	mkdir "$bundle"
	python3 - "$CACHE/$arch" "${settings[@]}" >"$bundle/config.json" <<-'END'
		import json, sys
		root, *settings = sys.argv[1:]
		print(json.dumps({
		    "ociVersion": "1.0.0",
		    "root": {"path": root, "readonly": True},
		    "process": {"args": ["/prof/test/guests/inside.sh"], "cwd": "/", "user": {"uid": 1000, "gid": 1000},
		                "env": ["PATH=/usr/bin", *settings]},
		    "mounts": [{"destination": "/prof", "type": "bind", "source": root + ".prof"},
		               {"destination": "/tmp", "type": "tmpfs", "source": "tmpfs"}]}))
	END
	unshare --mount --net "$CACHE/$arch/usr/bin/runsc" --root="$bundle/state" --platform=systrap \
		--network=none --ignore-cgroups run --bundle="$bundle" prof
}

# verdict LOG: prints a guest's result, and fails unless it finished, passed and had a quiet kernel.
verdict() {
	local totals
	totals=$(grep -aE '^[0-9]+ passed, [0-9]+ failed' "$1") || totals="did not finish"
	! grep -aqE "$KERNEL_TROUBLE" "$1" || totals="the kernel warned; $totals"
	echo "$totals"
	[[ $totals =~ ^[1-9][0-9]*\ passed,\ 0\ failed ]]
}

shift
[ $# -gt 0 ] || mapfile -t all < <(awk '$1 != "bursts" { print $1 }' <<<"$TABLE")
[ "$(id -u) $(uname -m)" = "0 x86_64" ] || { echo "The guests need root, on x86-64." >&2 && exit 2; }
mkdir -p "$CACHE"
exec 9>"$CACHE/lock"
flock 9

built=" " summary="" status=0
for name in "${all[@]}" "$@"; do
	read -r _ runs_in arch cpus traits suites < <(awk -v name="$name" '$1 == name' <<<"$TABLE") ||
		{ printf 'There is no guest "%s". These are the guests:\n%s\n' "$name" "$TABLE" >&2 && exit 2; }
	[[ $built == *" $arch "* ]] || make_prof "$arch"
	built+="$arch "
	traits+=,$name,$runs_in
	[ "$cpus" = - ] || traits+=,cpus-$cpus
	settings=("GUEST_TRAITS=$traits" "GUEST_SUITES=$suites" "GUEST_FILTER=${GUEST_FILTER-}"
		"GUEST_SECONDS=${GUEST_SECONDS:-600}")
	log=$CACHE/$name.log
	echo "== $name"
	TIMEFORMAT='%0R s, of which %0U s of user and %0S s of system CPU time'
	{ time "run_in_$runs_in" </dev/null 2>&1 | sed -u 's/\r$//' | tee "$log" || true; } 2>"$CACHE/time"
	result=$(verdict "$log") || status=1
	summary+="$name: $result; $(cat "$CACHE/time")"$'\n'
done
printf '\n%sThe logs are in %s.\n' "$summary" "$CACHE"
exit $status
