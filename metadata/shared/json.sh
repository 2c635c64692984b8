# pick FILTER replaces the JSON in $reply by what the jq filter makes of it.
# jq's own errors quote their input, so they are not shown.
pick() {
	reply=$(jq -r --arg family "$family" "$1" <<<"$reply" 2>/dev/null) ||
		fail "the reply is not the JSON expected; check platform"
}
