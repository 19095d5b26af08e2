package openstack

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/sandbox/openstack/standin"
)

func TestAZoneIsDrainedAtTheCeiling(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.Scaling.MaxSize = new(int32(1))
		p.Spec.OpenStack.FailureDomains = []v1alpha1.OpenStackFailureDomain{
			{Name: standin.ZoneA},
			{Name: standin.ZoneB, State: v1alpha1.DomainCordoned},
		}
	})
	r.ScaleTo(1)
	first := r.Records()[0]
	assert.Equal(t, standin.ZoneA, first.Status.Record.FailureDomain)

	r.EditOpenStack(func(p *pool) {
		p.Spec.OpenStack.FailureDomains[0].State = v1alpha1.DomainDraining
		p.Spec.OpenStack.FailureDomains[1].State = v1alpha1.DomainActive
	})
	r.Gone(&first)
	r.Settle(1, 0)

	awaitCounts(r, plain(1))
	assert.Equal(t, standin.ZoneB, r.Records()[0].Status.Record.FailureDomain)
}

func TestANodeGoesFirstOnlyIfTheQuotaThenFitsItsReplacement(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.Scaling.MaxSize = new(int32(1))
		p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate
	})
	r.ScaleTo(1)
	first := r.Records()[0]
	volumeQuota.limit(r, 2)

	r.EditOpenStack(func(p *pool) { p.Spec.Template.AdditionalDisks = []v1alpha1.AdditionalDisk{{SizeGiB: 10}} })
	assert.Contains(t, r.Condition(v1alpha1.ConditionRollingOut, metav1.ConditionFalse, "TemplateRejected").Message, "quota of volumes")
	assert.Nil(t, r.Machines()[0].DeletionTimestamp)

	r.EditOpenStack(func(p *pool) {
		p.Spec.Template.AdditionalDisks = nil
		p.Spec.Template.DiskGiB = 130
	})
	r.Gone(&first)
	r.Settle(1, 0)
}

func TestANodeWhoseRootVolumeIsKeptMakesNoRoomInCinder(t *testing.T) {
	r := newStandInRig(t)
	r.Start()
	r.ApplyOpenStack(func(p *pool) {
		p.Spec.Scaling.MaxSize = new(int32(1))
		p.Spec.Rollout.Strategy = v1alpha1.RollingUpdate
		p.Spec.Template.OSVolumePolicy = v1alpha1.CleanupRetain
	})
	r.ScaleTo(1)
	volumeQuota.limit(r, 2)

	r.EditOpenStack(func(p *pool) { p.Spec.Template.DiskGiB = 130 })

	assert.Contains(t, r.Condition(v1alpha1.ConditionRollingOut, metav1.ConditionFalse, "TemplateRejected").Message, "quota of volumes")
	assert.Nil(t, r.Machines()[0].DeletionTimestamp)
}
