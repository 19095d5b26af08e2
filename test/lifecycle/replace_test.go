package lifecycle

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/poolforge/poolforge/api/v1alpha1"
	"github.com/poolforge/poolforge/internal/hub"
	"github.com/poolforge/poolforge/internal/hub/memory"
	"github.com/poolforge/poolforge/internal/platform/fake"
	"github.com/poolforge/poolforge/internal/problem"
)

// nodes applies a pool under one MachineSet, and returns the VMs of that many nodes.
func (w *world) nodes(count int32, edits ...func(*poolResource)) []*fake.VM {
	w.t.Helper()
	w.hub.awaitsDeletion = true
	w.apply(edits...)
	w.scaleTo(count)
	return slices.DeleteFunc(w.cloud.VMs(), func(vm *fake.VM) bool { return w.machineOf(vm) == nil })
}

func (w *world) machineOf(vm *fake.VM) *hub.Machine {
	return find[*hub.Machine](w, w.hub.machineThatNeeds(vm))
}

// disruption is the worst that a NodePool went through.
type disruption struct{ mostWaiting, fewestNodes, mostVMs int }

// watchRollout runs rounds for a time. Before each, prepare may upset something.
func (w *world) watchRollout(duration time.Duration, prepare func()) disruption {
	seen := disruption{fewestNodes: w.census().Nodes}
	for end := time.Now().Add(duration); time.Now().Before(end); {
		prepare()
		w.round()
		waiting := slices.DeleteFunc(memory.All[*hub.AgentMachine](w.api), func(claim *hub.AgentMachine) bool { return !claim.Waiting() })
		seen.mostWaiting = max(seen.mostWaiting, len(waiting))
		seen.fewestNodes = min(seen.fewestNodes, w.census().Nodes)
		seen.mostVMs = max(seen.mostVMs, w.census().VMs)
	}
	return seen
}

func undisturbed() {}

func (w *world) requireGone(vms ...*fake.VM) {
	w.t.Helper()
	require.False(w.t, slices.ContainsFunc(vms, w.exists), w.describe())
}

func TestNoSuccessorWaitsAndTheBudgetHolds(t *testing.T) {
	for _, budget := range []int{1, 2} {
		t.Run(fmt.Sprint(budget), func(t *testing.T) {
			run(t, func(w *world) {
				old := w.nodes(4, rollingUpdate, func(pool *poolResource) { pool.Spec.Rollout.MaxUnavailable = new(intstr.FromInt(budget)) })
				w.edit(moreCPUs)

				seen := w.watchRollout(10*time.Minute, undisturbed)

				assert.Equal(t, disruption{fewestNodes: 4 - budget, mostVMs: 4 + budget}, seen)
				w.requireGone(old...)
				w.requireAtRest(4, 0)
				assert.Equal(t, 8, w.cloud.Count("Create"), "no VM is made in vain")
				assert.Zero(t, w.pool().Status.Rollout)
				w.requirePoolLacks(v1alpha1.ConditionRollingOut)
			})
		})
	}
}

func TestTheBudgetHoldsWithACacheThatLags(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(3, rollingUpdate, spares(2))
		w.edit(moreCPUs)
		rounds := 0

		seen := w.watchRollout(20*time.Minute, func() {
			if rounds++; rounds%4 == 0 {
				w.api.HoldCache()
			}
			w.planOnly()
		})

		w.api.ReleaseCache()
		w.settle()
		assert.Equal(t, 2, seen.fewestNodes)
		w.requireGone(old...)
		w.requireAtRest(3, 2)
	})
}

func TestARetirementSurvivesTheFailureOfAnyWrite(t *testing.T) {
	for failing, reached := 1, true; reached; failing++ {
		run(t, func(w *world) {
			old := w.nodes(2, rollingUpdate)
			w.edit(moreCPUs)
			writes := 0
			w.api.After = func(memory.Request) error {
				if writes++; writes == failing {
					w.product.crash()
				}
				return nil
			}

			seen := w.watchRollout(6*time.Minute, undisturbed)

			reached = writes >= failing
			assert.Equal(t, 1, seen.fewestNodes, "write %d", failing)
			assert.Zero(t, seen.mostWaiting, "write %d", failing)
			w.requireGone(old...)
			w.requireAtRest(2, 0)
		})
	}
}

func TestABrokenTemplateCostsNoNode(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(2, rollingUpdate)
		w.hub.failValidation = "too little memory"
		w.edit(moreCPUs)

		w.pass(70 * time.Minute)

		w.requireRunning(old...)
		assert.Equal(t, 2, w.census().Nodes)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "Waiting"), "too little memory")
	})
}

func TestATemplateThatBreaksDuringADrainCostsNoNode(t *testing.T) {
	for name, limit := range map[string]int32{"with room": 9, "at the ceiling": 2} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				node := w.nodes(1, ceiling(limit))[0]
				w.hub.holdDrain = true
				w.annotate(w.memberOf(node), v1alpha1.AnnotationReplace, "true")
				w.pass(5 * time.Minute)
				require.Len(t, w.pool().Status.Rollout.Replacing, 1)

				// No VM of the new size fits.
				w.cloud.Full[""] = true
				w.edit(moreCPUs)
				w.pass(5 * time.Minute)
				w.hub.holdDrain = false
				seen := w.watchRollout(10*time.Minute, undisturbed)

				w.requireGone(node)
				assert.Zero(t, seen.mostWaiting)
				assert.Equal(t, 1, w.census().Nodes)
			})
		})
	}
}

func TestWithNoRoomANodeGoesOnlyForATemplateThatPassesTheCheck(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(2, rollingUpdate, ceiling(2), func(pool *poolResource) { pool.Spec.Rollout.MaxUnavailable = new(intstr.FromInt(2)) })
		w.cloud.Unfit = problem.Config("BelowMinimum", "too small")
		w.edit(moreCPUs)
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "TemplateRejected"), "too small")
		w.requireAtRest(2, 0)
		w.requireRunning(old...)

		w.cloud.Unfit = nil
		w.hub.holdInstall = true
		w.pass(10 * time.Minute)
		assert.Equal(t, 1, w.cloud.Count("Destroy"), "no other goes until its replacement is a ready node")

		w.hub.holdInstall = false
		seen := w.watchRollout(5*time.Minute, undisturbed)
		assert.Equal(t, 2, seen.mostVMs)
		w.requireGone(old...)
		w.requireAtRest(2, 0)
	})
}

func TestAtTheCeilingASpareStandsInForTheReplacement(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(2, rollingUpdate, spares(1), ceiling(3))
		w.edit(moreCPUs)

		seen := w.watchRollout(10*time.Minute, undisturbed)

		assert.Equal(t, disruption{fewestNodes: 1, mostVMs: 3}, seen)
		w.requireGone(old...)
		w.requireAtRest(2, 1)
	})
}

func TestDoNotDisruptKeepsANodeOutOfEverything(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(3, rollingUpdate)
		w.annotate(w.memberOf(old[0]), v1alpha1.AnnotationDoNotDisrupt, "")
		w.annotate(w.machineOf(old[1]), v1alpha1.AnnotationDoNotDisrupt, "until the audit is over")
		w.annotate(w.memberOf(old[1]), v1alpha1.AnnotationReplace, "true")
		w.edit(moreCPUs)
		w.settle()

		w.requireRunning(old[0], old[1])
		w.requireGone(old[2])
		assert.ElementsMatch(t, []string{old[0].Name, old[1].Name}, w.pool().Status.Rollout.DoNotDisrupt)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "NodesKept"), old[0].Name)

		w.annotate(w.machineOf(old[1]), v1alpha1.AnnotationDoNotDisrupt, " False")
		w.settle()
		w.requireGone(old[1])
		w.requireAtRest(3, 0)
	})
}

func TestAMachineThatIsProtectedAtTheLastMomentStays(t *testing.T) {
	run(t, func(w *world) {
		node := w.nodes(1, rollingUpdate)[0]
		w.edit(moreCPUs)
		w.api.Before = func(memory.Request) error {
			if len(w.pool().Status.Rollout.Replacing) > 0 {
				w.annotate(w.machineOf(node), v1alpha1.AnnotationDoNotDisrupt, "true")
			}
			return nil
		}
		w.settle()

		w.requireAtRest(1, 0)
		assert.Same(t, node, w.onlyVM())
		assert.Equal(t, 2, w.cloud.Count("Create"), "the replacement was there")
	})
}

func TestARolloutSaysWhatItLacksBeforeItMakesAVM(t *testing.T) {
	run(t, func(w *world) {
		node := w.nodes(1, retain)[0]
		w.annotate(w.memberOf(node), v1alpha1.AnnotationReplace, "true")
		w.settle()
		w.poolSays(v1alpha1.ConditionRollingOut, "RolloutNeedsDelete")

		w.api.Before = func(request memory.Request) error {
			if request.Verb == "delete" && request.Kind == "Machine" {
				return apierrors.NewForbidden(schema.GroupResource{Resource: "machines"}, request.Name, errors.New("no rule allows it"))
			}
			return nil
		}
		w.edit(func(pool *poolResource) { pool.Spec.CleanupPolicy = v1alpha1.CleanupDelete })
		w.settle()
		assert.Contains(t, w.poolSays(v1alpha1.ConditionRollingOut, "RolloutForbidden"), "rollouts.enabled")
		assert.Equal(t, 1, w.cloud.Count("Create"))

		w.api.Before = nil
		w.settle()
		w.requireGone(node)
		w.requireAtRest(1, 0)
	})
}

func domainIn(state v1alpha1.DomainState) func(*poolResource) {
	return func(pool *poolResource) { pool.Spec.VSphere.FailureDomains[0].State = state }
}

func (w *world) nodesByDomain() map[string]int {
	nodes := map[string]int{}
	for _, member := range w.members() {
		if member.Status.VM.Phase == v1alpha1.PhaseBound {
			nodes[member.Status.Record.FailureDomain]++
		}
	}
	return nodes
}

func TestADomainIsEmptiedAndFilledAgain(t *testing.T) {
	run(t, func(w *world) {
		w.nodes(4, inTwoDomains, spares(2))
		before := w.cloud.VMs()
		w.edit(domainIn(v1alpha1.DomainCordoned))
		w.settle()
		assert.Equal(t, before, w.cloud.VMs())

		w.edit(domainIn(v1alpha1.DomainDraining))
		seen := w.watchRollout(10*time.Minute, func() { require.Zero(t, w.pool().Status.OutdatedVMs) })
		assert.Zero(t, seen.mostWaiting)
		assert.Equal(t, 3, seen.fewestNodes)
		w.requireAtRest(4, 2)
		for _, member := range w.members() {
			assert.Equal(t, "b", member.Status.Record.FailureDomain)
		}

		w.edit(domainIn(v1alpha1.DomainActive))
		w.settle()
		assert.Equal(t, map[string]int{"b": 4}, w.nodesByDomain(), "nothing is evened out unasked")

		machines := w.hub.machineSerial
		w.edit(func(pool *poolResource) { pool.Spec.Rollout.Rebalance = true })
		w.pass(10 * time.Minute)
		w.requireAtRest(4, 2)
		assert.Equal(t, map[string]int{"a": 2, "b": 2}, w.nodesByDomain())
		assert.Equal(t, machines+2, w.hub.machineSerial, "no successor has taken a spare of the full domain")
	})
}

func TestRebalancingGivesUpOnADomainThatTakesNoVM(t *testing.T) {
	for name, limit := range map[string]int32{"with room": 9, "at the ceiling": 3} {
		t.Run(name, func(t *testing.T) {
			run(t, func(w *world) {
				w.nodes(3, inTwoDomains, domainIn(v1alpha1.DomainCordoned), ceiling(limit))
				w.cloud.Full["a"] = true
				w.edit(domainIn(v1alpha1.DomainActive))
				w.edit(func(pool *poolResource) { pool.Spec.Rollout.Rebalance = true })

				w.pass(30 * time.Minute)

				w.requireAtRest(3, 0)
				assert.LessOrEqual(t, w.cloud.Count("Destroy"), 1)
				w.poolSays(v1alpha1.ConditionRollingOut, "DomainsUneven")

				clear(w.cloud.Full)
				w.edit(atOnce(5))
				w.pass(5 * time.Minute)
				assert.Equal(t, map[string]int{"a": 1, "b": 2}, w.nodesByDomain())
			})
		})
	}
}

// The fake clock begins at midnight UTC.
func windowAt(schedule string) func(*poolResource) {
	return func(pool *poolResource) {
		pool.Spec.Rollout.Windows = &[]v1alpha1.Window{{Schedule: schedule, Duration: "10m", TimeZone: "Europe/Zurich"}}
	}
}

func TestNodesGoOnlyInsideAWindowAndWaitingForOneCostsNoPass(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(2, rollingUpdate, windowAt("0 2 * * *"))
		opens := time.Now().Truncate(time.Hour).Add(time.Hour)
		w.edit(moreCPUs)
		w.annotate(w.memberOf(old[0]), v1alpha1.AnnotationReplace, "true")
		w.settle()
		w.requireGone(old[0])
		w.poolSays(v1alpha1.ConditionRollingOut, "OutsideWindow")
		assert.True(t, w.pool().Status.Rollout.NextWindow.Equal(&metav1.Time{Time: opens}))

		w.pass(time.Minute)
		passes := w.product.passes
		w.pass(time.Until(opens) - roundLength)
		assert.Equal(t, passes, w.product.passes)
		w.requireAtRest(2, 0)
		w.requireRunning(old[1])

		w.pass(5 * time.Minute)
		w.requireGone(old[1])
		w.requireAtRest(2, 0)
	})
}

func TestAnInvalidWindowStopsTheRolloutAndNotTheScaling(t *testing.T) {
	run(t, func(w *world) {
		node := w.nodes(1, rollingUpdate, windowAt("0 25 * * *"))[0]
		w.edit(moreCPUs)
		w.scaleTo(2)

		w.requireRunning(node)
		w.requireReady()
		w.poolSays(v1alpha1.ConditionRollingOut, "InvalidWindow")
		assert.Contains(t, w.poolSays(v1alpha1.ConditionInvalidSchedule, "InvalidWindow"), "spec.rollout.windows[0].schedule")

		w.edit(windowAt("* * * * *"))
		w.settle()
		w.requireGone(node)
		w.requirePoolLacks(v1alpha1.ConditionInvalidSchedule)
	})
}

func TestOldNodesAreRenewed(t *testing.T) {
	run(t, func(w *world) {
		old := w.nodes(2, func(pool *poolResource) { pool.Spec.Rollout.MaxAge = "1 hour" })
		w.pass(40 * time.Minute)
		w.requireRunning(old...)

		w.pass(25 * time.Minute)
		w.requireGone(old...)
		w.requireAtRest(2, 0)
		assert.Equal(t, 4, w.cloud.Count("Create"))
	})
}

func TestScheduledSparesComeAndGo(t *testing.T) {
	run(t, func(w *world) {
		w.apply(spares(1), func(pool *poolResource) {
			pool.Spec.Scaling.Schedules = &[]v1alpha1.SpareSchedule{
				{Window: v1alpha1.Window{Schedule: "10 0 * * *", Duration: "10m"}, Spares: 3},
				{Window: v1alpha1.Window{Schedule: "10 0 * * *", Duration: "10m", TimeZone: "Mars/Olympus"}, Spares: 9},
			}
		})
		w.requireAtRest(0, 1)
		assert.Contains(t, w.poolSays(v1alpha1.ConditionInvalidSchedule, "InvalidSpareSchedule"), "Mars/Olympus")

		w.pass(12 * time.Minute)
		w.requireAtRest(0, 3)
		assert.Equal(t, "Schedule", w.pool().Status.Spares.Reason)

		w.pass(10 * time.Minute)
		w.requireAtRest(0, 1)
	})
}

func TestLearnedSparesFollowBurstsAndNotReplacements(t *testing.T) {
	run(t, func(w *world) {
		w.nodes(2, rollingUpdate)
		w.edit(func(pool *poolResource) { pool.Spec.Scaling.MaxSpares = new(int32(3)) })
		w.edit(moreCPUs)
		w.pass(5 * time.Minute)
		w.requireAtRest(2, 0)
		assert.Empty(t, w.pool().Status.DemandHistory.Days)

		w.scale(6)
		w.settle()
		w.requireAtRest(6, 3)
		assert.Equal(t, "RecentBursts", w.pool().Status.Spares.Reason)

		time.Sleep(49 * time.Hour)
		w.settle()
		w.requireAtRest(6, 0)
	})
}
