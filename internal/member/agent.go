package member

// The agent's files. All but the unit arrive by apply, and are on the data disk so that a live boot keeps them.
const (
	AgentUnit     = "etcd-agent.service"
	AgentDir      = StateDir + "/agent"
	AgentProgram  = AgentDir + "/etcdgen"
	AgentSettings = AgentDir + "/settings.json"
)

// AgentExitReboot is the exit status by which the agent, which has no privileges, has its unit reboot the machine.
const AgentExitReboot = 75

// What the agent reads of the operating system.
const (
	BootID = "/proc/sys/kernel/random/boot_id"
	// RebootRequired is created on Flatcar when update_engine has installed an update.
	RebootRequired = "/run/reboot-required"
)
