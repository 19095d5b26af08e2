package temporalproxy

import "google.golang.org/grpc/mem"

// frame is a message that stays encoded. Whoever receives one frees it.
type frame struct{ data mem.BufferSlice }

// passThrough is the codec of frames. It shares their buffers and copies nothing.
type passThrough struct{}

func (passThrough) Name() string { return "proto" }

func (passThrough) Marshal(message any) (mem.BufferSlice, error) {
	data := message.(*frame).data
	data.Ref()
	return data, nil
}

func (passThrough) Unmarshal(data mem.BufferSlice, message any) error {
	data.Ref()
	message.(*frame).data = data
	return nil
}
