package original

import (
	"crypto/sha256"
	"encoding/hex"
	"io/fs"
	"os"
	"path"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// place is where this process runs.
type place struct {
	// boot is the kernel's boot ID, which a container shares with its Node.
	boot string
	// digest stands for the machine together with the address of the API server.
	digest string
}

// placeIn reads the root file system. It goes by network cards where it sees the machine's own, since their addresses
// outlast a reboot and are not cloned with a disk.
func placeIn(root fs.FS, apiServer string) place {
	read := func(name string) string {
		content, _ := fs.ReadFile(root, name)
		return strings.TrimSpace(string(content))
	}
	boot := read("proc/sys/kernel/random/boot_id")
	machine := boot
	// A virtual interface has no device.
	if cards, _ := fs.Glob(root, "sys/class/net/*/device"); len(cards) > 0 {
		machine = read(path.Join(path.Dir(cards[0]), "address"))
	}
	if machine == "" {
		machine, _ = os.Hostname()
	}
	return place{boot: boot, digest: digest(machine, apiServer)}
}

func (p place) isOn(node *v1.Node) bool { return p.boot != "" && node.Status.NodeInfo.BootID == p.boot }

// machineOf stands for the machine whose kubelet last reported as this Node, or is "" if none has.
func machineOf(node *v1.Node) string {
	info := node.Status.NodeInfo
	switch {
	case info.SystemUUID != "" && info.SystemUUID != info.MachineID:
		return digest(node.Name, info.SystemUUID)
	case info.BootID != "":
		// Where the firmware has no UUID the kubelet gives the machine ID, which a cloned disk has too.
		return digest(node.Name, info.BootID)
	}
	return ""
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\n")))
	return hex.EncodeToString(sum[:8])
}
