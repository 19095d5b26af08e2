package iso

import (
	"encoding/binary"
	"io"
)

// MaxSize is the largest ISO accepted.
const MaxSize = 10 << 30

// These are the parts of ISO 9660 that tell an image from anything else.
const (
	sectorSize = 2048
	// The first volume descriptor fills the sector from descriptorStart to descriptorEnd.
	descriptorStart = 16 * sectorSize
	descriptorEnd   = descriptorStart + sectorSize
	// primaryDescriptor is the type of descriptor that gives the number of sectors, at sectorCountOffset.
	primaryDescriptor = 1
	sectorCountOffset = 80
)

// checkVolume reads the volume descriptor of a file of that size. Its size field also exposes a cut that HTTP did not.
func checkVolume(file io.ReaderAt, size int64) error {
	if size == 0 {
		return invalid("is empty")
	}
	if size > MaxSize {
		return invalid("is larger than 10 GiB")
	}
	descriptor := make([]byte, sectorSize)
	_, err := file.ReadAt(descriptor, descriptorStart)
	if err != nil || string(descriptor[1:6]) != "CD001" {
		return invalid("is not an ISO 9660 image, but perhaps a proxy's or a login page")
	}
	sectors := int64(binary.LittleEndian.Uint32(descriptor[sectorCountOffset:]))
	if descriptor[0] == primaryDescriptor && sectors*sectorSize > size {
		return invalid("was cut short")
	}
	return nil
}
