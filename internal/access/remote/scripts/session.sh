# shellcheck shell=bash
# What etcdgen runs on a member, as root, for as long as one command lasts. It
# arrives on standard input, ahead of the requests, and is never installed.
#
# A request is one line: a function and its arguments, each escaped for
# printf %b. So no key is ever on a command line. A reply is the exit status
# and the output, each ended by a NUL. A request that has begun is finished even
# if etcdgen is killed, and only then is the lock given up.

export LC_ALL=C
umask 022
data=/var/lib/etcd
tls=/etc/etcd/tls
units=/etc/systemd/system
listen=/run/metadata/etcd
run=/run/etcdgen
hold=$data/etcdgen/hold
undo=/etc/etcd/undo

fail() {
	echo "$*"
	return 1
}

# show TAG prints its input with the tag before each line.
show() {
	local line
	while IFS= read -r line || [[ $line ]]; do
		printf '%s\t%s\n' "$1" "$line"
	done
}

# show_file TAG PATH
show_file() {
	[[ ! -f $2 ]] || show "$1" <"$2"
}

# setting FILE NAME prints a variable whose value needs no quotes.
setting() {
	sed -n "s/^$2=//p" "$1"
}

# Whatever is written below an unmounted data disk would be hidden later, or lost.
disk_ready() {
	[[ ! -e $units/var-lib-etcd.mount ]] || mountpoint -q $data
}

inspect() {
	local unit
	unit=$(systemctl show -p ActiveState,InvocationID,NRestarts etcd-member.service) || return
	show unit <<<"$unit"
	show_file etcd /etc/etcd/etcd.env
	show_file earlier "$(saved /etc/etcd/etcd.env)"
	show_file metadata /etc/etcd/metadata.env
	show_file cluster /etc/etcd/cluster.env
	show_file installed /etc/etcd/installed.env
	show_file listen $listen
	[[ $unit =~ InvocationID=([0-9a-f]+) ]] && show_file started "$undo/listen.${BASH_REMATCH[1]}"
	show_file ca $tls/ca.crt
	show_file hosts /etc/hosts
	show_file hold $hold
	show_file pending $undo/index
	show_file keys /home/core/.ssh/authorized_keys.d/ignition
	show_file otherkeys /home/core/.ssh/authorized_keys
	compgen -G "$data/member/wal/*.wal" >/dev/null && printf 'flag\tdata\n'
	disk_ready || printf 'flag\tunmounted\n'
	[[ -L /etc/hosts || ! -e /etc/hosts ]] && printf 'flag\thostslink\n'
	return 0
}

# digests PATH... prints the hash and the mode of each that exists.
digests() {
	local path present=()
	for path; do
		[[ -f $path ]] && present+=("$path")
	done
	((${#present[@]})) || return 0
	sha256sum -- "${present[@]}" && stat -Lc '%a %n' -- "${present[@]}"
}

# lock SECONDS HOLDER
lock() {
	flock -w "$1" 9 || fail "$(<$run/holder)" || return
	echo "$2" >$run/holder
	# Someone has logged in, so a network change need not take itself back.
	rm -f $run/unconfirmed
}

serve() {
	local request word output
	trap '' HUP INT
	mkdir -p $run && chmod 700 $run && exec 8<&0 9>>$run/lock || exit
	echo etcdgen-ready
	# etcdgen speaks every few seconds. One whose network is gone must not keep the lock.
	while read -rt 60 -a request; do
		set --
		for word in "${request[@]}"; do
			printf -v word %b "${word#=}"
			set -- "$@" "$word"
		done
		# No container or daemon that a request starts may inherit the lock.
		output=$(
			[[ $1 = lock ]] || exec 9>&-
			"$@" </dev/null 2>&1
		)
		printf '%d\0%s\0' $? "$output"
	done
	exit
}
