package v1alpha1

// ConditionISOCopyFailing is present while one of a pool's several ISO datastores has no usable copy because of a fault.
const ConditionISOCopyFailing = "ISOCopyFailing"

// ISOFileState says why no new VM may boot a file of the cache.
type ISOFileState string

// The states of a file. One that is whole and in use has none.
const (
	ISOFileUnfinished ISOFileState = "Unfinished"
	ISOFileUnused     ISOFileState = "Unused"
)

// ISODatastoreFailure is a fault of one of a pool's several ISO datastores.
type ISODatastoreFailure struct {
	// The datastore's ID.
	Datastore string `json:"datastore"`
	// The cause in one word.
	Reason string `json:"reason"`
	// The cause and the remedy.
	Message string `json:"message"`

	ISOFailure `json:",inline"`
}
