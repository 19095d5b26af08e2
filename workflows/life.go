package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/poolforge/poolforge/activities"
)

// SignalStory gives VMLife the whole story of its VM so far, as an activities.Story.
const SignalStory = "story"

// lifeHistoryLimit is the number of events after which a page starts afresh, with the story as it is then.
const lifeHistoryLimit = 1000

// LifeInput is the input of VMLife.
type LifeInput struct {
	VM activities.VMRef `json:"vm"`
	// Story is carried over a continue-as-new.
	Story *activities.Story `json:"story,omitempty"`
}

// lifeRun is the state of one run of VMLife.
type lifeRun struct {
	story activities.Story
	// told are the lines that are in this run's history.
	told []activities.StoryLine
}

// VMLife is a VM's page in the Web UI. It stays open for as long as the VM exists, and only records what the starter
// tells it: nothing waits for it, and one that is lost is started again with the whole story.
func VMLife(ctx workflow.Context, in LifeInput) (activities.Outcome, error) {
	run := &lifeRun{story: activities.Story{VM: in.VM}}
	signals := workflow.GetSignalChannel(ctx, SignalStory)
	latest := in.Story
	for {
		for _, received := range receiveAll[activities.Story](signals) {
			earlier := latest
			latest = run.complete(received, latest)
			displaced := earlier != nil && earlier.VM.UID == in.VM.UID && latest.VM.UID != in.VM.UID
			if !displaced {
				continue
			}
			// The last of this VM's story is told before a namesake's takes its place.
			if err := run.tell(ctx, *earlier); err != nil {
				return activities.Outcome{}, err
			}
			// A failure must be listed as one. The starter then finds the namesake's page lost, and starts it again.
			if earlier.Gone && earlier.Fault.Reason != "" {
				return run.end()
			}
		}
		if latest != nil {
			// A record of the same name is another VM, whose story must not be added to this one.
			isNamesake := latest.VM.UID != in.VM.UID
			if isNamesake || workflow.GetInfo(ctx).GetCurrentHistoryLength() > lifeHistoryLimit {
				return activities.Outcome{}, workflow.NewContinueAsNewError(ctx, VMLife, LifeInput{VM: latest.VM, Story: latest})
			}
			if err := run.tell(ctx, *latest); err != nil {
				return activities.Outcome{}, err
			}
			latest = nil
		}
		if run.story.Gone && signals.Len() == 0 {
			return run.end()
		}
		if err := workflow.Await(ctx, func() bool { return signals.Len() > 0 }); err != nil {
			return activities.Outcome{}, err
		}
	}
}

// complete returns the story that holds after a signal. One without lines can only say that the VM is gone, as when
// that happened while no starter ran.
func (r *lifeRun) complete(received activities.Story, untold *activities.Story) *activities.Story {
	switch {
	case len(received.Lines) > 0:
		return &received
	case !received.Gone:
		return untold
	}
	ended := *cmp.Or(untold, &r.story)
	if !ended.Gone {
		ended.Gone = true
		ended.Now = received.Now
	}
	return &ended
}

// tell adds the lines that are new to the history, and shows the whole story in the details.
func (r *lifeRun) tell(ctx workflow.Context, story activities.Story) error {
	r.story = story
	for _, line := range story.Lines {
		if !slices.ContainsFunc(r.told, line.IsSameEvent) {
			r.told = append(r.told, line)
			note(ctx, lineInWords(line))
		}
	}
	workflow.SetCurrentDetails(ctx, lifeDetails(workflow.GetInfo(ctx).Namespace, story))
	return updateAttributes(ctx, story.Attributes, searchableStory(story))
}

func (r *lifeRun) end() (activities.Outcome, error) {
	if r.story.Fault.Reason != "" {
		return activities.Outcome{}, failure(r.story.Fault)
	}
	return activities.Outcome{Result: activities.Done, Note: r.story.Now}, nil
}

func searchableStory(story activities.Story) searchable {
	return searchable{pool: story.VM.Pool, vm: story.VM.Name, machine: story.Machine, phase: story.Phase, failureDomain: story.FailureDomain}
}

// LifeOptions returns the options with which to start the page that tells a story.
func LifeOptions(taskQueue string, story activities.Story) client.StartWorkflowOptions {
	return client.StartWorkflowOptions{
		ID:                    VMID(story.VM.Pool, story.VM.Name, KindLife),
		TaskQueue:             taskQueue,
		StaticSummary:         summaryOf("The life of the VM " + story.VM.Name),
		TypedSearchAttributes: searchableStory(story).atStart(story.Attributes),
	}
}
