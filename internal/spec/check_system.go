package spec

import (
	"fmt"
	"slices"
	"strings"

	"github.com/etcdgen/etcdgen/internal/member"
	"github.com/etcdgen/etcdgen/internal/scalar"
)

// maxKernelArguments leaves the system half of the kernel's command line.
const maxKernelArguments = 1024

// checkSystem checks the fields that set up the operating system.
func (r *reader) checkSystem() {
	r.checkKernelArguments()
	r.NTP = withoutRepeats(r.NTP)
	if r.Updates.Flatcar == (FlatcarUpdates{}) || !r.IsValid("os") {
		return
	}
	if r.OS != Flatcar {
		r.Fail("updates.flatcar", "is for Flatcar, and os is "+string(r.OS), "delete it, or set os to flatcar")
	} else if r.LiveBoot() {
		r.Warn("updates.flatcar", "has no effect, since a live system does not update itself",
			"change pxe.version to update")
	} else if u := r.Updates.Flatcar; u.Server == "" && u.Group != "" && !isFlatcarChannel(u.Group) {
		r.Warn("updates.flatcar.group", "Flatcar's own server has no such group, so the members would get no updates",
			"write stable, beta, alpha or lts, or name your own server")
	}
}

func (r *reader) checkKernelArguments() {
	seen := firstUses{}
	for i, argument := range r.KernelArguments {
		at := item("kernelArguments", i)
		if i > 0 && r.isSplitAtComma(i) {
			r.Fail(at, "YAML takes the comma before this for the end of an entry",
				"put quotes around an argument that has a comma, or else a space after the comma")
		}
		if IsBootArgument(argument) {
			r.Fail(at, "decides how the machine gets its config, which etcdgen and the image see to", "delete it")
		}
		// Dropping a repeat could change the meaning, as with hugepages, and Ignition refuses one.
		r.unique(seen, at, argument)
	}
	if length := len(strings.Join(r.KernelArguments, " ")); length > maxKernelArguments {
		r.Fail("kernelArguments", fmt.Sprintf("%d bytes are more than the limit of %d", length, maxKernelArguments),
			"remove some")
	}
}

// isSplitAtComma finds the second half of [console=ttyS1,115200].
func (r *reader) isSplitAtComma(i int) bool {
	previous := r.KernelArguments[i-1]
	before, at := r.positions[item("kernelArguments", i-1)], r.positions[item("kernelArguments", i)]
	return strings.Contains(previous, "=") && at.Line == before.Line && at.Col == before.Col+len(previous)+1
}

// IsBootArgument reports whether a kernel argument would change where a machine gets its system or its config.
func IsBootArgument(argument string) bool {
	name, _, _ := strings.Cut(argument, "=")
	return slices.Contains([]string{
		"initrd", "ignition.config.url", "ignition.firstboot", "ignition.platform.id", "flatcar.first_boot",
		"coreos.live.rootfs_url", "coreos.inst.install_dev",
	}, name)
}

// TimeConfig is the file that ntp goes into: that of the time daemon which the image runs.
func (c *Cluster) TimeConfig() string {
	switch {
	case c.OS == FCOS:
		return member.ChronyConfig
	case c.Platform == "aws", c.Platform == "gcp":
		return member.NtpdConfig
	case c.Platform == "azure":
		return member.ChronyDropIn
	}
	return member.TimesyncdConfig
}

// formatKernelArgument admits nothing that GRUB or iPXE would interpret. Neither system escapes an argument.
func formatKernelArgument(text string) (string, *scalar.Error) {
	if len(strings.Fields(text)) > 1 {
		return "", scalar.Invalid(text, "one kernel argument", "give each argument an entry of its own")
	}
	return matching(`\w[\w.,:=/+@%^~*?!()\[\]-]*`, "a kernel argument that every boot loader passes on as it is",
		"write one such as console=ttyS1,115200, without quotes, backslashes or any of $ ; & | < > { } #")(text)
}

func formatTimeServer(text string) (string, *scalar.Error) {
	name, err := formatDNSName(text)
	if err != nil {
		return "", scalar.Invalid(text, "a DNS name or an IP address",
			"give each server an entry of its own, with no port or options")
	}
	return name, nil
}

func isFlatcarChannel(group string) bool {
	channel, stream, _ := strings.Cut(group, "-")
	return slices.Contains([]string{"alpha", "beta", "stable", "lts"}, channel) && strings.Trim(stream, "0123456789") == ""
}

// formatUpdateGroup keeps the letter case of a group on the user's own server, where it may matter.
func formatUpdateGroup(text string) (string, *scalar.Error) {
	if isFlatcarChannel(strings.ToLower(text)) {
		text = strings.ToLower(text)
	}
	return matching(`\w[\w.-]*`, "an update group", "write one such as stable, lts or lts-2024")(text)
}

// formatUpdateServer keeps a final slash, which is part of the server's route.
func formatUpdateServer(text string) (string, *scalar.Error) {
	if strings.EqualFold(text, "disabled") {
		return "disabled", nil
	}
	if strings.ContainsAny(text, "?@") {
		return "", scalar.NewError("has a login or a query, which every process on a member could read",
			"write a plain URL such as https://updates.example.internal/v1/update/")
	}
	plain, err := formatURL(text)
	if err != nil {
		return "", scalar.Invalid(text, "an http or https URL",
			"write one such as https://updates.example.internal/v1/update/, or disabled")
	}
	if strings.HasSuffix(text, "/") {
		plain += "/"
	}
	return plain, nil
}
