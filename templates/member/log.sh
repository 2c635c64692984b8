last_message=

# log MESSAGE [DETAIL] writes to the journal, unless the message is the same as
# the last one. The detail may change without the message being repeated.
log() {
	if [[ $1 != "$last_message" ]]; then
		last_message=$1
		SECONDS=0
		echo "$*" >&2
	fi
}

# waiting REASON logs what holds this member up, with the notes on its peers.
waiting() {
	log "waiting: $1$notes"
}

# Polls quickly for 20 seconds after each new message, and slowly from then on.
pause() {
	if ((SECONDS < 20)); then
		sleep 0.5
	else
		sleep 2
	fi
}
