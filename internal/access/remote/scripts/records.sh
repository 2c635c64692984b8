# shellcheck shell=bash disable=SC2154
# Keeps the generations, the record of the credentials, and the revocation list. None of
# them is ever rolled back.

# move_staged PATH replaces the file by a rename, so that no reader finds half of it.
move_staged() { mv -fT "$(staged_copy "$1")" "$1" && sync "${1%/*}/" && discard_staged; }

# forget_generations NAME...
forget_generations() { rm -f -- "${@/#/$generation_dir/}"; }

# install_revocation_list takes the staged list. etcd would refuse everyone for one that it cannot read.
install_revocation_list() {
	openssl crl -inform DER -noout -in "$(staged_copy "$revocation_list")" || fail "the revocation list is damaged" || return
	# The note makes the next run try again, if the copy fails or is cut off.
	! has_list_in_memory || : >"$revocation_list.unkept" || return
	# Before, in case the run is cut off, and after, in case etcd has restarted in between.
	note_outdated_connections && move_staged "$revocation_list" && note_outdated_connections && keep_revocation_list
}

# has_list_in_memory is true of a live member with embedded keys.
has_list_in_memory() { [[ ! -L $tls_dir ]] && grep -qs ^LIVE_BOOT= "$installed_env"; }

# etcd-live brings this copy back at each boot.
keep_revocation_list() {
	local kept=$state_dir/tls/${revocation_list##*/}
	has_list_in_memory || return 0
	stage_copy "$kept" "$revocation_list" && move_staged "$kept" && rm -f "$revocation_list.unkept"
}

# etcd checks a certificate only at the handshake. The note is for this run of etcd, and so ends with any restart.
note_outdated_connections() {
	local logs=("$etcd_data"/wal/*.wal)
	[[ ! -e ${logs[0]} ]] ||
		systemctl show -p InvocationID --value etcd-member.service >"$run_dir/outdated-connections"
}

# show_records INVOCATION_ID
show_records() {
	local generations=("$generation_dir"/*.json)
	if [[ -e ${generations[0]} ]]; then
		printf 'generations\t%s\n' "${generations[@]##*/}"
		printf 'newest\t%s\n' "$(head -n 1 "${generations[-1]}")"
		printf 'namedseries\t%s\n' "$(sed -n '2s/.*"etcd\.version":"3\.\([0-9]*\).*/\1/p' "${generations[-1]}")"
	fi
	[[ ! -e $revocation_list ]] || printf 'revoked\t%s\n' "$(base64 -w0 "$revocation_list")"
	[[ ! -e $revocation_list.unkept ]] || show_flag unkeptlist
	show_file restorenote "$(restore_note)"
	[[ ! -d $(restore_dir)/data/member ]] || show_file unpacked "$(restore_dir)/cluster"
	show_file revokedpem "$tls_dir/revoked.crl"
	[[ ! $1 ]] || ! grep -qsxF "$1" "$run_dir/outdated-connections" || show_flag outdatedconnections
}
