# shellcheck shell=bash disable=SC2154
# Tells which units the system enables at its first boot, and which it enables along with others.

# preset UNIT prints yes if the system enables it, and otherwise no.
preset() { has_preset "$1" || comes_along "$1" && echo yes || echo no; }

# system_setting UNIT NAME prints its values in the system's file.
system_setting() { sed -n "s/^$2=//p" "$system_root/usr/lib/systemd/system/$1" 2>/dev/null; }

# A template's preset is for the instances that it lists, or else for the default one.
has_preset() {
	local verb pattern instances unit=$1 instance=
	if [[ ! -f $system_root/usr/lib/systemd/system/$1 && $1 =~ ^(.*@)(.+)(\..*)$ ]]; then
		unit=${BASH_REMATCH[1]}${BASH_REMATCH[3]} instance=${BASH_REMATCH[2]}
	fi
	while read -r verb pattern instances; do
		# shellcheck disable=SC2053 # it is a pattern
		[[ $verb =~ ^(en|dis)able$ && $unit == $pattern ]] && break
		verb=
	done < <(cat "$system_root"/usr/lib/systemd/system-preset/*.preset 2>/dev/null)
	[[ $verb == enable ]] && [[ ! $instance || " ${instances:-$(system_setting "$unit" DefaultInstance)} " == *" $instance "* ]]
}

# comes_along UNIT [SEEN] is true if Also= names it in a unit of the system's that is meant to stay enabled.
comes_along() {
	local file other
	# shellcheck disable=SC2013 # the name of a unit is one word
	for file in $(grep -lsE "^Also=(.* )?$1( |$)" "$system_root"/usr/lib/systemd/system/*); do
		other=${file##*/}
		[[ " $2 " != *" $other "* && $(unit_state "$other") != disabled ]] || continue
		if grep -qsxF "$other" "$run_dir/kept-units" || has_preset "$other" || comes_along "$other" "$2 $1"; then
			return 0
		fi
	done
	return 1
}

# with_also UNIT... prints the units, and those that the system's files of them name with Also=.
with_also() {
	local seen=
	while (($#)); do
		if [[ "$seen " != *" $1 "* ]]; then
			seen+=" $1"
			# shellcheck disable=SC2046 # it is a list
			set -- "$@" $(system_setting "$1" Also)
		fi
		shift
	done
	echo "$seen"
}
