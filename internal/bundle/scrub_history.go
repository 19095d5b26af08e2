package bundle

import (
	"bytes"
	"encoding/json"

	"go.temporal.io/api/common/v1"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// message scrubs every string and every payload of a part of a history. Our own payloads hold no secret, but a
// failure may quote another system, and anyone may send a signal.
func (s *scrubber) message(message protoreflect.Message) {
	payload, isPayload := message.Interface().(*common.Payload)
	if isPayload {
		payload.Data = s.payload(payload.Data)
		return
	}
	for field, value := range message.Range {
		switch {
		case field.IsList():
			list := value.List()
			for i := range list.Len() {
				list.Set(i, s.field(list.Get(i)))
			}
		case field.IsMap():
			for key, item := range value.Map().Range {
				value.Map().Set(key, s.field(item))
			}
		default:
			message.Set(field, s.field(value))
		}
	}
}

func (s *scrubber) field(value protoreflect.Value) protoreflect.Value {
	switch content := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(s.text(content))
	case protoreflect.Message:
		s.message(content)
	}
	return value
}

// payload decodes first, because JSON's escapes would hide a secret. What is not JSON cannot be judged, and is left out.
func (s *scrubber) payload(data []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(data))
	// Durations in nanoseconds are too large for a float.
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return nil
	}
	scrubbed, err := json.Marshal(s.value(value))
	if err != nil {
		return nil
	}
	return scrubbed
}
