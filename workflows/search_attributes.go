package workflows

import (
	"go.temporal.io/sdk/temporal"

	"github.com/poolforge/poolforge/activities"
)

var (
	poolAttributeKey = temporal.NewSearchAttributeKeyKeyword(activities.SearchAttributePool)
	vmAttributeKey   = temporal.NewSearchAttributeKeyKeyword(activities.SearchAttributeVM)
)

// poolAttribute is the search attribute that all of a pool's workflows share.
func poolAttribute(pool activities.PoolRef) temporal.SearchAttributeUpdate {
	return poolAttributeKey.ValueSet(shorten(pool.String()))
}

// childAttributes are the search attributes of a child. The VM's name is empty for RefreshISO.
func childAttributes(pool activities.PoolRef, vm string) temporal.SearchAttributes {
	if vm == "" {
		return temporal.NewSearchAttributes(poolAttribute(pool))
	}
	return temporal.NewSearchAttributes(poolAttribute(pool), vmAttributeKey.ValueSet(vm))
}
