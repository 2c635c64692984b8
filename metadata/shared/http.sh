# There is no default, so that no test can reach a real service.
: "${METADATA_URL:?}"
optional=

# get PATH [CURL OPTION...] sets $reply and $status. A reply can hold user-data
# and passwords, so no part of it is ever logged. -q ignores curlrc files.
# With optional=404 that status is an empty reply, not a failure.
get() {
	reply=$(curl -q -gsm5 --noproxy '*' -w '%{http_code}' "${@:2}" "$METADATA_URL$1") &&
		status="HTTP ${reply: -3}" || status="no answer (curl $?)"
	reply=${reply%???}
	case ${status#HTTP } in
	200) ;;
	"$optional") reply= ;;
	*) fail "$status from $METADATA_URL$1; check platform" ;;
	esac
}
