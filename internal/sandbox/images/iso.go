package images

import (
	"bytes"
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"k8s.io/apimachinery/pkg/types"
)

const (
	sectorSize = 2048
	// headerSize covers the system area, the primary volume descriptor and the terminator.
	headerSize = 18 * sectorSize
	// stamp opens the system area. It stands in for the ignition, with its InfraEnv and freshly signed token.
	stamp = "discovery-image %s %s %s\n"
)

// newISO streams an ISO 9660 volume of size bytes that differs from every other.
func newISO(infraEnv types.NamespacedName, size int64) io.Reader {
	header := make([]byte, headerSize)
	copy(header, fmt.Sprintf(stamp, infraEnv.Namespace, infraEnv.Name, rand.Text()))
	primary := header[16*sectorSize:]
	copy(primary, "\x01CD001\x01")
	copy(primary[8:], fmt.Sprintf("%-32s%-32s", "LINUX", "rhcos-discovery"))
	binary.LittleEndian.PutUint32(primary[80:], uint32(size/sectorSize))
	binary.BigEndian.PutUint32(primary[84:], uint32(size/sectorSize))
	binary.LittleEndian.PutUint16(primary[128:], sectorSize)
	binary.BigEndian.PutUint16(primary[130:], sectorSize)
	copy(header[17*sectorSize:], "\xffCD001\x01")
	return io.LimitReader(io.MultiReader(bytes.NewReader(header), zeros{}), size)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Boot returns the InfraEnv in which a host booted from the file registers. Only a complete discovery ISO boots.
func Boot(path string) (types.NamespacedName, error) {
	var infraEnv types.NamespacedName
	file, err := os.Open(path)
	if err != nil {
		return infraEnv, err
	}
	defer func() { _ = file.Close() }()

	header := make([]byte, headerSize)
	if _, err := io.ReadFull(file, header); err != nil {
		return infraEnv, fmt.Errorf("read the ISO header: %w", err)
	}
	var nonce string
	if _, err := fmt.Fscanf(bytes.NewReader(header), stamp, &infraEnv.Namespace, &infraEnv.Name, &nonce); err != nil {
		return infraEnv, fmt.Errorf("not a discovery ISO: %w", err)
	}
	info, err := file.Stat()
	if err != nil {
		return infraEnv, err
	}
	want := int64(binary.LittleEndian.Uint32(header[16*sectorSize+80:])) * sectorSize
	if info.Size() != want {
		return infraEnv, fmt.Errorf("the ISO has %d of %d bytes", info.Size(), want)
	}
	return infraEnv, nil
}
