case ${1:-} in
start | promote)
	read_member_list
	config_hash=$(hash_config)
	"$1"
	;;
answer) answer_request ;;
*)
	echo "usage: $0 start|promote|answer" >&2
	exit 2
	;;
esac
