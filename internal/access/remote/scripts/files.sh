# shellcheck shell=bash disable=SC2154
# Replaces files so that they can be put back. From the first change until
# commit, $undo/index lists the changed paths and $undo holds what they were. So
# the member itself knows of a change that has not been seen to work.

saved() { echo "$undo/${1//\//%}"; }

# Beside its target, which gives it the same file system and SELinux label.
staged() { echo "${1%/*}/.${1##*/}.new"; }

# stage PATH MODE OWNER CONTENT. An empty owner keeps the present one.
stage() {
	local new owner=$3:$3
	[[ $1 != "$tls/"* ]] || disk_ready || fail "the data disk is not mounted" || return
	[[ $3 ]] || owner=$(stat -Lc %u:%g "$1") || return
	new=$(staged "$1")
	# On a live-booted member the folder is a link, and may not lead anywhere yet.
	mkdir -p "$(readlink -m "${1%/*}")" && rm -f "$new" &&
		(umask 077 && printf %s "$4" >"$new") && chown "$owner" "$new" && chmod "$2" "$new" && sync "$new"
}

# copy FROM TO keeps the owner and the mode, but not the label.
copy() {
	(umask 077 && cat "$1" >"$2") && chown --reference="$1" "$2" && chmod --reference="$1" "$2" && sync "$2"
}

# remember PATH... keeps the oldest copy: the one that was last seen to work.
remember() {
	local path
	mkdir -p "$undo" && chmod 700 "$undo" || return
	for path; do
		grep -qsxF "$path" "$undo/index" && continue
		rm -f "$(saved "$path")"
		[[ ! -f $path ]] || copy "$path" "$(saved "$path")" || return
		echo "$path" >>"$undo/index"
	done
	sync "$undo/index" "$undo"
}

# replace +PATH... -PATH... moves staged files into place, and removes others.
replace() {
	local entry path keys=() folders=()
	for entry; do
		path=${entry:1}
		[[ -d ${path%/*} ]] && folders+=("${path%/*}/")
		case $entry in
		+"$tls/"*) keys+=("$path") ;;
		+*)
			mv -fT "$(staged "$path")" "$path" || return
			! type -P restorecon >/dev/null || restorecon "$path"
			;;
		*)
			[[ $path != "$units"/* || ! -e $path ]] || systemctl disable -q --now "${path##*/}"
			rm -f "$path" || return
			;;
		esac
	done
	# etcd reads a certificate and its key at each handshake, and its container has
	# the folder itself mounted. So one process renames them all, back to back.
	if ((${#keys[@]})); then
		rm -rf "$tls/.new" && mkdir "$tls/.new" || return
		for path in "${keys[@]}"; do
			mv "$(staged "$path")" "$tls/.new/${path##*/}" || return
		done
		mv -f -t "$tls/" "${keys[@]/#$tls/$tls/.new}" && rmdir "$tls/.new" || return
	fi
	((!${#folders[@]})) || sync "${folders[@]}"
}

swap() { remember "${@#[+-]}" && replace "$@"; }

put_back() {
	local path entries=()
	while read -r path; do
		if [[ $path = /etc/hosts ]]; then
			continue
		elif [[ -f $(saved "$path") ]]; then
			copy "$(saved "$path")" "$(staged "$path")" || return
			entries+=("+$path")
		else
			entries+=("-$path")
		fi
	done <"$undo/index"
	replace "${entries[@]}"
}

commit() {
	[[ -d $undo ]] || return 0
	rm -f "$undo/index" && sync "$undo" && rm -rf "$undo"
}

changed() { grep -qsE "$1" "$undo/index"; }

# settle tells all but etcd and the network about the changed files.
settle() {
	local path unit
	[[ -f $undo/index ]] || return 0
	changed "^$units/" && { systemctl daemon-reload || return; }
	while read -r path; do
		unit=${path##*/}
		case $path in
		"$units"/etcd-member.service) [[ -e $hold ]] || systemctl enable -q "$unit" ;;
		"$units"/*.timer) [[ ! -e $path ]] || { systemctl enable -q "$unit" && systemctl restart "$unit"; } ;;
		"$units"/*) ! grep -qsxF '[Install]' "$path" || systemctl enable -q "$unit" ;;
		/etc/hostname) hostname "$(</etc/hostname)" || : ;;
		/etc/zincati/*) systemctl try-restart --no-block zincati.service || : ;;
		# locksmithd exits while updates are off, so try-restart would leave it stopped.
		/etc/flatcar/update.conf) systemctl restart --no-block locksmithd.service || : ;;
		/home/core/.ssh/*) ! type -P update-ssh-keys >/dev/null || update-ssh-keys -u core ;;
		esac </dev/null || return
	done <"$undo/index"
	changed 'metadata|etcd-private' || return 0
	# The running etcd goes on listening where it was started, whatever comes of this.
	path=$undo/listen.$(systemctl show -p InvocationID --value etcd-member.service)
	[[ -e $path || ! -e $listen ]] || cp "$listen" "$path" || return
	changed etcd-private || find_address
}

find_address() {
	systemctl restart etcd-metadata.service &>/dev/null || fail "$(journalctl -u etcd-metadata.service -n 30 -o cat | grep -E 'no private address|firewall' | tail -n 1)"
}

# hosts CONTENT writes in place, since etcd's container has the file itself
# mounted. A link cannot be written, and replacing it takes a restart.
hosts() {
	if [[ -L /etc/hosts || ! -e /etc/hosts ]]; then
		stage /etc/hosts 644 0 "$1" && swap +/etc/hosts
	else
		printf %s "$1" 1<>/etc/hosts && truncate -s ${#1} /etc/hosts && sync /etc/hosts
	fi
}
