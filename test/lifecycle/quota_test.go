package lifecycle

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
)

const quotaName = "tenant"

func quantity(text string) *resource.Quantity { return new(resource.MustParse(text)) }

func vmsAtMost(count int) v1alpha1.QuotaAmounts {
	return v1alpha1.QuotaAmounts{VMs: quantity(fmt.Sprint(count))}
}

func (w *world) limit(hard v1alpha1.QuotaAmounts) {
	w.create(&v1alpha1.PoolQuota{ObjectMeta: metav1.ObjectMeta{Name: quotaName}, Spec: v1alpha1.PoolQuotaSpec{Namespaces: []string{" Demo"}, Hard: hard}})
}

func (w *world) quota() *v1alpha1.PoolQuota { return find[*v1alpha1.PoolQuota](w, quotaName) }

func (w *world) changeLimit(hard v1alpha1.QuotaAmounts) {
	memory.Edit(w.api, w.quota(), func(quota *v1alpha1.PoolQuota) { quota.Spec.Hard = hard })
}

// withRival applies the pool and a second one in its namespace.
func (w *world) withRival(edits ...func(*poolResource)) {
	w.addNodePool(rivalPool)
	w.create(newPool(rivalPool))
	w.apply(edits...)
}

// neverMoreThan makes it harm if more VMs ever exist.
func (w *world) neverMoreThan(most int) {
	earlier := w.cloud.After
	w.cloud.After = func(call fake.Call) error {
		if count := len(w.cloud.VMs()) + len(w.cloud.Creating()); count > most {
			w.harm = append(w.harm, fmt.Sprintf("%d VMs exist under a quota of %d", count, most))
		}
		return earlier(call)
	}
}

func TestAQuotaHoldsAPoolBackUntilItIsRaised(t *testing.T) {
	for name, hard := range map[string]func(vms int) v1alpha1.QuotaAmounts{
		"vms": vmsAtMost,
		"cpu": func(vms int) v1alpha1.QuotaAmounts {
			return v1alpha1.QuotaAmounts{CPU: quantity(fmt.Sprint(4000*vms+3999, "m"))}
		},
		"memory": func(vms int) v1alpha1.QuotaAmounts {
			return v1alpha1.QuotaAmounts{Memory: quantity(fmt.Sprint(16*vms, "Gi"))}
		},
		"disk": func(vms int) v1alpha1.QuotaAmounts {
			return v1alpha1.QuotaAmounts{Disk: quantity(fmt.Sprint(120*vms, "Gi")), VMs: quantity("9E")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.limit(hard(2))
				w.apply(func(pool *poolResource) {
					pool.Spec.Template.MemoryMiB = fake.MemoryMiB
					pool.Spec.Template.DiskGiB = fake.DiskBytes >> 30
				})
				w.scale(3)
				w.settle()

				w.requireCensus(census{Machines: 3, Nodes: 2, VMs: 2, PoweredOn: 2, Agents: 2, Members: 2})
				assert.Contains(t, w.poolSays(v1alpha1.ConditionReady, "PoolQuotaExceeded"), "the PoolQuota tenant has no room ("+name)
				assert.Equal(t, quotaName, w.pool().Status.Quota.HeldBy)
				used := w.quota().Status.Used
				assert.Equal(t, "2 8 32Gi 240Gi", fmt.Sprint(used.VMs, used.CPU, used.Memory, used.Disk))
				assert.Empty(t, w.quota().Status.Admitted)

				w.changeLimit(hard(3))
				w.settle()
				w.requireAtRest(3, 0)
				w.requireReady()
			})
		})
	}
}

func TestLoweringAQuotaRemovesSparesAndNoNode(t *testing.T) {
	run(t, func(w *world) {
		nodes := w.nodes(2, spares(1))
		w.limit(vmsAtMost(1))
		w.settle()
		w.requireAtRest(2, 0)
		w.requireRunning(nodes...)
		assert.Contains(t, w.says(w.quota().Status.Conditions, v1alpha1.ConditionReady, "Exceeded"), "vms 2/1")

		w.api.Delete(w.quota())
		w.settle()
		w.requireAtRest(2, 1)
		assert.Nil(t, w.pool().Status.Quota)
	})
}

func TestWaitingMachinesComeBeforeAnotherPoolsSpares(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(3))
		w.neverMoreThan(3)
		w.withRival(spares(3))
		w.requireAtRest(0, 3)

		w.scaleNodePool(rivalPool, 2)
		w.settle()
		w.requireAtRest(2, 1)
		assert.Equal(t, 2, w.cloud.Count("Destroy"), "no more spares go than are needed")

		w.scaleNodePool(rivalPool, 0)
		w.settle()
		w.requireAtRest(0, 3)
	})
}

func TestAMachineThatCanNeverFitCostsNoSpare(t *testing.T) {
	run(t, func(w *world) {
		w.limit(v1alpha1.QuotaAmounts{CPU: quantity("8")})
		w.withRival(spares(2))
		memory.Edit(w.api, newPool(rivalPool), func(pool *poolResource) { pool.Spec.Template.NumCPUs = 12 })
		w.scaleNodePool(rivalPool, 1)
		w.settle()

		assert.Equal(t, 2, w.census().FreeAgents)
		assert.Zero(t, w.cloud.Count("Destroy"))
	})
}

// Between any two requests of one worker, another does all its work with a cache that has not seen the first.
func TestAQuotaHoldsHoweverTwoWorkersInterleave(t *testing.T) {
	for at, reached := 1, true; reached; at++ {
		run(t, func(w *world) {
			w.limit(vmsAtMost(3))
			w.neverMoreThan(3)
			w.withRival()
			w.scale(3)
			w.scaleNodePool(rivalPool, 3)
			w.hub.reconcile()
			w.api.HoldCache()
			keys := w.product.poolKeys()
			requests := 0
			w.api.Before = func(memory.Request) error {
				if requests++; requests == at {
					w.product.workOn(keys[1])
				}
				return nil
			}

			w.product.workOn(keys[0])

			reached = requests >= at
			w.api.Before = nil
			w.api.ReleaseCache()
			w.settle()
			w.requireCensus(census{Machines: 6, Nodes: 3, VMs: 3, PoweredOn: 3, Agents: 3, Members: 3})
		})
	}
}

func TestAQuotaHoldsAndLeaksNoRoomAfterACrashAtAnyWrite(t *testing.T) {
	for at, reached := 1, true; reached; at++ {
		run(t, func(w *world) {
			w.limit(vmsAtMost(2))
			w.neverMoreThan(2)
			w.withRival()
			writes := 0
			s := w.sabotage(func(string) bool { writes++; return writes == at }, crashes)
			w.scale(1)
			w.scaleNodePool(rivalPool, 2)

			s.settle()

			reached = s.struck
			w.requireCensus(census{Machines: 3, Nodes: 2, VMs: 2, PoweredOn: 2, Agents: 2, Members: 2})
			require.Equal(t, "2", w.quota().Status.Used.VMs.String())
			require.Empty(t, w.quota().Status.Admitted)
		})
	}
}

func TestATemplateThatGrowsAfterTheAdmissionIsAdmittedAgain(t *testing.T) {
	run(t, func(w *world) {
		w.limit(v1alpha1.QuotaAmounts{CPU: quantity("4")})
		w.apply()
		w.scale(1)
		w.hub.reconcile()
		key := hub.VSphere.ViewPool(w.pool()).Key()
		next, _ := w.product.plan(key)
		require.Len(t, w.quota().Status.Admitted, 1)

		w.edit(moreCPUs)
		w.product.carryOut(key, next)
		w.settle()

		assert.Zero(t, w.cloud.Count("Create"))
		w.poolSays(v1alpha1.ConditionCapacitySatisfied, "PoolQuotaExceeded")
	})
}

func TestAHandMadeRecordWaitsForItsQuota(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(1))
		w.node()
		w.makeByHand("pet")
		w.settle()
		assert.Equal(t, 1, w.cloud.Count("Create"))
		assert.Contains(t, w.poolSays(v1alpha1.ConditionVMsHealthy, "PoolQuotaExceeded"), quotaName)

		w.changeLimit(vmsAtMost(2))
		w.settle()
		w.requireAtRest(1, 1)
	})
}

func TestEveryQuotaOfANamespaceApplies(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(3))
		selected := &v1alpha1.PoolQuota{ObjectMeta: metav1.ObjectMeta{Name: "by-label"}}
		selected.Spec = v1alpha1.PoolQuotaSpec{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "a"}}, Hard: vmsAtMost(1)}
		w.create(selected)
		w.apply(spares(2))
		w.requireAtRest(0, 2)

		memory.Edit(w.api, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}, func(labelled *corev1.Namespace) {
			labelled.Labels = map[string]string{"team": "a"}
		})
		w.settle()
		w.requireAtRest(0, 1)
		assert.Equal(t, "by-label", w.pool().Status.Quota.HeldBy)

		memory.Edit(w.api, selected, func(quota *v1alpha1.PoolQuota) { quota.Spec.NamespaceSelector.MatchLabels["team"] = "a b" })
		w.settle()
		w.says(find[*v1alpha1.PoolQuota](w, "by-label").Status.Conditions, v1alpha1.ConditionReady, "InvalidSelector")
	})
}

func TestARolloutUnderAFullQuotaRetiresANodeOnlyIfItsReplacementThenFits(t *testing.T) {
	run(t, func(w *world) {
		w.limit(v1alpha1.QuotaAmounts{CPU: quantity("8")})
		w.neverMoreThan(2)
		old := w.nodes(2, rollingUpdate)
		w.edit(moreCPUs)
		w.settle()
		w.requireRunning(old...)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "Waiting"), "the PoolQuota tenant")

		w.edit(func(pool *poolResource) { pool.Spec.Template.NumCPUs = 2 })
		seen := w.watchRollout(10*time.Minute, undisturbed)
		assert.Equal(t, 1, seen.fewestNodes)
		w.requireGone(old...)
		w.requireAtRest(2, 0)
	})
}

func TestTheRoomOfARetiredNodeIsKeptForItsSuccessor(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(1))
		w.addNodePool(rivalPool)
		w.create(newPool(rivalPool))
		node := w.nodes(1)[0]
		w.hub.holdDrain = true
		w.annotate(w.memberOf(node), v1alpha1.AnnotationReplace, "true")
		w.settle()
		require.Len(t, w.pool().Status.Rollout.Replacing, 1)
		w.scaleNodePool(rivalPool, 1)
		w.settle()

		// Only the rival is planned when the room comes free.
		w.hub.holdDrain = false
		w.until("the node is gone", func() bool { return !w.exists(node) })
		w.product.workOn(hub.VSphere.ViewPool(newPool(rivalPool)).Key())
		w.settle()

		assert.Equal(t, poolName, w.memberOf(w.onlyVM()).Spec.PoolRef.Name)
	})
}

func TestAHandMadeRecordIsNotHeldUpByItsOwnEarlierAdmission(t *testing.T) {
	run(t, func(w *world) {
		w.limit(v1alpha1.QuotaAmounts{CPU: quantity("8")})
		w.apply()
		w.makeByHand("pet")
		w.planOnly()
		require.Len(t, w.quota().Status.Admitted, 1)

		w.edit(moreCPUs)
		w.settle()

		w.requireAtRest(0, 1)
	})
}

func TestSparesAreNotHandedBackAndForthForAPoolWhoseVMsFail(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(1))
		w.withRival(spares(1))
		memory.Edit(w.api, newPool(rivalPool), inTwoDomains)
		w.cloud.Full["a"] = true
		w.cloud.Full["b"] = true
		w.scaleNodePool(rivalPool, 1)

		w.pass(20 * time.Minute)

		assert.Equal(t, 1, w.cloud.Count("Destroy"))
	})
}

func TestAPoolThatItsQuotaHoldsBackCostsNoPasses(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(2))
		w.withRival(spares(2))
		w.scale(1)
		w.scaleNodePool(rivalPool, 3)
		w.pass(5 * time.Minute)
		passes, version := w.product.passes, w.api.Version()

		w.pass(10 * time.Minute)

		assert.Equal(t, passes, w.product.passes)
		assert.Equal(t, version, w.api.Version())
	})
}

func TestAQuotaThatSelectsNoNamespaceSaysSo(t *testing.T) {
	for name, watched := range map[string][]string{"on a whole hub": nil, "in listed namespaces": {namespace}} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.limit(vmsAtMost(1))
				w.node()
				w.says(w.quota().Status.Conditions, v1alpha1.ConditionReady, "Enforced")
				memory.Edit(w.api, w.quota(), func(quota *v1alpha1.PoolQuota) {
					quota.Spec.Namespaces = nil
					quota.Spec.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{"taem": "a"}}
				})

				worker := newProduct(w)
				worker.env.Hub.Namespaces = watched
				require.NoError(t, worker.pools().TendQuotas(t.Context()))

				assert.Contains(t, w.says(w.quota().Status.Conditions, v1alpha1.ConditionReady, "NoNamespaces"), "taem=a")
			})
		})
	}
}

func TestAQuotaOfManyNamespacesCountsOnlyThose(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(2))
		others := []string{"a", "b", "c", "d", "e", "f", "g", "h", "i"}
		cover := func(namespaces []string) {
			memory.Edit(w.api, w.quota(), func(quota *v1alpha1.PoolQuota) { quota.Spec.Namespaces = namespaces })
			w.settle()
		}
		cover(append([]string{namespace}, others...))
		w.apply(spares(3))
		w.requireAtRest(0, 2)
		assert.EqualValues(t, 2, w.quota().Status.Used.VMs.Value())

		cover(others)
		w.requireAtRest(0, 3)
		assert.Zero(t, w.quota().Status.Used.VMs.Value())
	})
}

func TestAnInstallationLeavesTheQuotaOfAnothersNamespacesAlone(t *testing.T) {
	run(t, func(w *world) {
		w.limit(vmsAtMost(1))
		w.node()
		before := w.quota().Status

		other := newProduct(w)
		other.env.Hub.Namespaces = []string{"elsewhere"}
		require.NoError(t, other.pools().TendQuotas(t.Context()))

		assert.Equal(t, before, w.quota().Status)
	})
}
