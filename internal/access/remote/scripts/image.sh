# shellcheck shell=bash disable=SC2154
# Brings an etcd image to the member ahead of the files that name it.

# pull IMAGE PROXY LOGIN. The member's own files may not have these settings yet.
pull() {
	local status login_dir=$run_dir/registry
	if runtime image inspect "$1" &>/dev/null; then
		note_image "$1"
		return 0
	fi
	[[ ! $2 ]] || export HTTP_PROXY=$2 HTTPS_PROXY=$2
	if [[ $3 ]]; then
		mkdir -p "$login_dir" && printf %s "$3" >"$login_dir/config.json" || return
		export REGISTRY_AUTH_FILE=$login_dir/config.json DOCKER_CONFIG=$login_dir
	fi
	pull_while_connected "$1"
	status=$?
	rm -rf "$login_dir"
	# One that has not come must not take the place of the way back.
	((status)) || note_image "$1"
	return $status
}

# A pull may take any time, so it ends with etcdgen rather than keep the lock.
pull_while_connected() {
	local job
	"$(runtime_name)" pull -q "$1" &>"$run_dir/pull" 8<&- &
	job=$!
	while kill -0 $job 2>/dev/null; do
		# read exits with 1 when the connection has ended, and with more when it times out.
		read -rt 0.1 -u 8
		(($? == 1)) && kill $job
	done
	wait $job || fail "$(tail -n 3 "$run_dir/pull")"
}

version() { runtime run --rm --network none "$1" /usr/local/bin/etcd --version 8<&-; }

# archive_of IMAGE is where etcd-pull looks, after a reinstall or a live boot.
archive_of() { echo "$image_dir/${1//[\/:]/%}.tar"; }

has_archive() {
	if [[ -e $(archive_of "$1") ]] && runtime image inspect "$1" &>/dev/null; then
		echo yes
	fi
}

# receive_archive SIZE SHA256 takes an archive from the bytes that follow the request.
receive_archive() { receive_into "$image_dir/new" image.tar "$@"; }

# load_archive IMAGE prints the name that the archive gives its image, and prefers IMAGE.
load_archive() {
	local loaded
	loaded=$(runtime load -q -i "$image_dir/new/image.tar" 2>&1 8<&-) || fail "${loaded##*$'\n'}" || return
	if [[ $loaded$'\n' == *" $1"$'\n'* ]]; then
		echo "$1"
	else
		echo "${loaded##* }"
	fi
}

# keep_archive LOADED_NAME IMAGE also keeps the archive that a rollback would need.
keep_archive() {
	local archive earlier
	earlier=$(sed -n 's/^IMAGE=//p' "$etcd_env" "$(saved_copy "$etcd_env")" 2>/dev/null | tail -n 1)
	runtime tag "$1" "$2" 8<&- || return
	note_image "$2"
	drop_loaded_name "$1" "$2" || return
	sync "$image_dir/new/image.tar" && mv -f "$image_dir/new/image.tar" "$(archive_of "$2")" || return
	for archive in "$image_dir"/*; do
		[[ $archive == "$(archive_of "$2")" || $archive == "$(archive_of "$earlier")" ]] || rm -rf "$archive"
	done
	sync "$image_dir"
}

# drop_loaded_name LOADED_NAME IMAGE lets the image go with IMAGE, as a runtime frees it only with its last name.
drop_loaded_name() {
	printf '%s\n' "$2" "$(current_image)" "$(other_images)" | grep -qxF -e "$1" && return
	runtime rmi "$1" &>/dev/null 8<&-
	# An ID, or another spelling of IMAGE, takes that along.
	runtime image inspect "$2" &>/dev/null || { load_archive "$2" >/dev/null && runtime tag "$1" "$2" 8<&-; }
}

discard_archive() { rm -rf "${image_dir:?}/new"; }

current_image() { sed -n 's/^IMAGE=//p' "$etcd_env" 2>/dev/null; }

# other_images lists those that apply has brought or found in use, but for the current one. The newest is last.
other_images() { grep -svxF -e "$(current_image)" -e '' "$state_dir/images.list"; }

# note_image IMAGE. One that cannot be noted is only never removed.
note_image() {
	local images
	disk_is_ready && [[ -d $state_dir ]] || return 0
	images=$(printf '%s\n' "$(other_images)" "$(current_image)" | grep -vxF -e "$1" -e '')
	write_whole "$state_dir/images.list" "$images"$'\n'"$1"$'\n' >/dev/null
}

# remove_old_images prints them. It leaves the current one, one other for a way back, and any that a container uses.
remove_old_images() {
	local image left=()
	for image in $(other_images | head -n -1); do
		if runtime rmi "$image" &>/dev/null 8<&-; then
			echo "$image"
		elif runtime image inspect "$image" &>/dev/null; then
			left+=("$image")
		fi
	done
	[[ ! -e $state_dir/images.list ]] ||
		write_whole "$state_dir/images.list" "$(printf '%s\n' "${left[@]}" "$(other_images | tail -n 1)" "$(current_image)")"$'\n'
}
