package platform

// Offer is something that a field of a new pool could name.
type Offer struct {
	// Name fits nothing else. It is the ID where no name would do.
	Name string
	// ID and Called, which is a name that others may have too, are further ways to ask for it.
	ID, Called string
	// Detail helps a person to choose.
	Detail string
	// Unfit says why the pool could not use it.
	Unfit string
	// Unlikely says that it is seldom meant, and so is offered only where nothing else is.
	Unlikely bool
}
