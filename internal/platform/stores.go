package platform

import "slices"

// Store is a place for images from which some failure domains boot.
type Store struct {
	ID string
	// Name is what people call it.
	Name    string
	Domains []string
	// Fault, if set, is why the platform says that it cannot be used now.
	Fault error
}

// AddStore notes that a failure domain boots from a store, which others may do too.
func (s *Site) AddStore(domain string, store Store) {
	i := slices.IndexFunc(s.Stores, func(known Store) bool { return known.ID == store.ID })
	if i < 0 {
		i = len(s.Stores)
		s.Stores = append(s.Stores, store)
	}
	s.Stores[i].Domains = append(s.Stores[i].Domains, domain)
}

// StoresInUse returns every store that needs the pool's ISO.
func (s Site) StoresInUse() []Store {
	if len(s.Stores) == 0 {
		return []Store{{ID: s.ImageStore}}
	}
	return s.Stores
}

// StoreOf returns the store from which a failure domain boots. One that gets no new VMs may have none.
func (s Site) StoreOf(domain string) (Store, bool) {
	for _, store := range s.StoresInUse() {
		if len(s.Stores) == 0 || slices.Contains(store.Domains, domain) {
			return store, true
		}
	}
	return Store{}, false
}
