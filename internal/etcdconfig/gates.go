package etcdconfig

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/etcdgen/etcdgen/internal/scalar"
)

// featureGates maps each gate to the minor version that brought it.
var featureGates = map[string]int{
	"CompactHashCheck": 6, "InitialCorruptCheck": 6, "LeaseCheckpoint": 6, "LeaseCheckpointPersist": 6,
	"SetMemberLocalAddr": 6, "StopGRPCServiceOnDefrag": 6, "TxnModeWriteWithSharedBuffer": 6,
	"FastLeaseKeepAlive": 7, "PriorityRequest": 7,
}

// gateOfSwitch maps the switches of 3.5 to the gates that replaced them.
var gateOfSwitch = map[string]string{
	"experimental-compact-hash-check-enabled":        "CompactHashCheck",
	"experimental-initial-corrupt-check":             "InitialCorruptCheck",
	"experimental-enable-lease-checkpoint":           "LeaseCheckpoint",
	"experimental-enable-lease-checkpoint-persist":   "LeaseCheckpointPersist",
	"experimental-stop-grpc-service-on-defrag":       "StopGRPCServiceOnDefrag",
	"experimental-txn-mode-write-with-shared-buffer": "TxnModeWriteWithSharedBuffer",
}

func (c *checker) gatesValue(text string) (string, *scalar.Error) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(featureGates)),
		func(n string) bool { return featureGates[n] > c.Version.Minor })
	var gates []string
	for _, setting := range listEntries(text) {
		name, value, _ := strings.Cut(setting, "=")
		name = strings.TrimSpace(name)
		i := slices.IndexFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
		if i < 0 {
			return "", scalar.Invalid(name, "a feature gate of etcd "+c.Version.Series(), scalar.Suggest(name, names))
		}
		on, err := scalar.ParseBool(strings.TrimSpace(value))
		if err != nil {
			return "", scalar.NewError(names[i]+" is not set to true or false", "write "+names[i]+"=true")
		}
		gates = append(gates, names[i]+"="+strconv.FormatBool(on))
	}
	return strings.Join(gates, ","), nil
}

// isOn reports whether the switch, or the gate that replaced it, is set to true.
func (o Options) isOn(switchName string) bool {
	on := o[switchName] == "true"
	for _, setting := range listEntries(o["feature-gates"]) {
		if value, ok := strings.CutPrefix(setting, gateOfSwitch[switchName]+"="); ok {
			on = value == "true"
		}
	}
	return on
}

func (c *checker) checkGates(options Options) {
	for _, name := range slices.Sorted(maps.Keys(gateOfSwitch)) {
		// As in etcd, a part of a name counts: LeaseCheckpointPersist excludes the switch of LeaseCheckpoint.
		if gate := gateOfSwitch[name]; options[name] != "" && strings.Contains(options["feature-gates"], gate) {
			c.Fail(Field(name), "etcd does not start with both this option and a feature gate for it",
				"delete the option, and have "+gate+"="+options[name]+" in feature-gates")
		}
	}
	const checkpoint, persist = "experimental-enable-lease-checkpoint", "experimental-enable-lease-checkpoint-persist"
	if !options.isOn(persist) || options.isOn(checkpoint) ||
		!c.IsValid(Field(checkpoint), Field("feature-gates")) {
		return
	}
	if options[persist] != "" {
		c.Fail(Field(persist), "needs lease checkpoints, which are off", "set "+checkpoint+" to true")
	} else {
		c.Fail(Field("feature-gates"), "LeaseCheckpointPersist needs LeaseCheckpoint", "add LeaseCheckpoint=true")
	}
}
