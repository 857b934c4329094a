package journal

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/mooring-ccm/mooring/cloud"
	"github.com/mooring-ccm/mooring/cloud/balancer"
)

// Record.Applied is base64 of a version, a digest, and two tables of numbers: one row for each port, and one for each
// backend. Each column is stored as runs of equal differences, since IDs and addresses mostly count up, and the rest repeats.
const (
	appliedVersion = 1
	digestBytes    = 8
	// longestApplied keeps the condition readable. A load balancer that needs more is read by each new leader.
	longestApplied = 4 << 10
	// mostRows bounds what a damaged text can make the reader allocate.
	mostRows = 1 << 16
)

// The columns of the two tables.
const (
	portNumber = iota
	portIsUDP
	portID
	portBackends
	portColumns
)

const (
	backendID = iota
	backendNodePort
	backendState
	// An IPv4 address is stored in its IPv6 form.
	backendAddrHigh
	backendAddrLow
	backendColumns
)

func header(settings []byte) []byte {
	sum := sha256.Sum256(settings)
	return append([]byte{appliedVersion}, sum[:digestBytes]...)
}

// EncodeApplied returns the value of Record.Applied, or "" if that would be too long.
func EncodeApplied(settings []byte, ports []balancer.OpenPort) string {
	var portTable [portColumns][]int64
	var backendTable [backendColumns][]int64
	for _, p := range slices.SortedFunc(slices.Values(ports), comparePorts) {
		backends := slices.SortedFunc(p.Backends, func(a, b balancer.Backend) int { return a.Address().Compare(b.Address()) })
		var isUDP int64
		if p.UDP {
			isUDP = 1
		}
		appendRow(portTable[:], int64(p.Number), isUDP, p.ID, int64(len(backends)))
		for _, b := range backends {
			addr := b.Addr.As16()
			high, low := binary.BigEndian.Uint64(addr[:8]), binary.BigEndian.Uint64(addr[8:])
			appendRow(backendTable[:], b.ID, int64(b.NodePort), int64(b.State), int64(high), int64(low))
		}
	}
	data := appendTable(appendTable(header(settings), portTable[:]), backendTable[:])
	if base64.RawURLEncoding.EncodedLen(len(data)) > longestApplied || len(backendTable[backendID]) > mostRows {
		return ""
	}
	return base64.RawURLEncoding.EncodeToString(data)
}

func comparePorts(a, b balancer.OpenPort) int {
	return cmp.Or(a.Number-b.Number, cmp.Compare(a.String(), b.String()))
}

// DecodeApplied returns the ports, if the text can be read and was written for these settings. Their backends have no labels.
func DecodeApplied(text string, settings []byte) (ports []balancer.OpenPort, ok bool) {
	data, err := base64.RawURLEncoding.DecodeString(text)
	data, sameSettings := bytes.CutPrefix(data, header(settings))
	if err != nil || !sameSettings {
		return nil, false
	}
	reader := bytes.NewReader(data)
	portTable, backendTable := readTable(reader, portColumns), readTable(reader, backendColumns)
	if portTable == nil || backendTable == nil {
		return nil, false
	}
	backends := make([]balancer.Backend, len(backendTable[backendID]))
	for i := range backends {
		var addr [16]byte
		binary.BigEndian.PutUint64(addr[:8], uint64(backendTable[backendAddrHigh][i]))
		binary.BigEndian.PutUint64(addr[8:], uint64(backendTable[backendAddrLow][i]))
		backends[i] = balancer.Backend{
			ID: backendTable[backendID][i], Addr: netip.AddrFrom16(addr).Unmap(),
			NodePort: uint16(backendTable[backendNodePort][i]), State: cloud.BackendState(backendTable[backendState][i]),
		}
	}
	for i, count := range portTable[portBackends] {
		if count < 0 || count > int64(len(backends)) {
			return nil, false
		}
		key := balancer.PortKey{Number: int(portTable[portNumber][i]), UDP: portTable[portIsUDP][i] == 1}
		ports = append(ports, balancer.OpenPort{PortKey: key, ID: portTable[portID][i], Backends: slices.Values(backends[:count])})
		backends = backends[count:]
	}
	return ports, len(backends) == 0
}

func appendRow(table [][]int64, row ...int64) {
	for column, value := range row {
		table[column] = append(table[column], value)
	}
}

// appendTable writes the number of rows, and then each column as pairs of a difference and how often it repeats.
func appendTable(data []byte, table [][]int64) []byte {
	data = binary.AppendUvarint(data, uint64(len(table[0])))
	for _, column := range table {
		var last int64
		for len(column) > 0 {
			difference, run := column[0]-last, 1
			for run < len(column) && column[run]-column[run-1] == difference {
				run++
			}
			data = binary.AppendUvarint(binary.AppendVarint(data, difference), uint64(run))
			last, column = column[run-1], column[run:]
		}
	}
	return data
}

// readTable returns nil if the data is damaged.
func readTable(reader *bytes.Reader, columns int) [][]int64 {
	rows, err := binary.ReadUvarint(reader)
	if err != nil || rows > mostRows {
		return nil
	}
	table := make([][]int64, columns)
	for i := range table {
		var value int64
		for uint64(len(table[i])) < rows {
			difference, differenceErr := binary.ReadVarint(reader)
			run, runErr := binary.ReadUvarint(reader)
			if differenceErr != nil || runErr != nil || run > rows-uint64(len(table[i])) {
				return nil
			}
			for range run {
				value += difference
				table[i] = append(table[i], value)
			}
		}
	}
	return table
}
