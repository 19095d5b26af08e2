package draft

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/poolforge/poolforge/internal/platform"
	"github.com/poolforge/poolforge/internal/problem"
)

// Question is a choice that a person has to make.
type Question struct {
	// Noun is what is chosen, and Flag the flag that answers. Without one, the argument does.
	Noun, Flag string
	// Choices all work, and are sorted by name.
	Choices []platform.Offer
}

// Unanswered is a question that nobody could be asked, or whose flag fits none of the choices.
type Unanswered struct {
	Question
	// Why says what is wrong with the flag, and is nil if there was none.
	Why error
}

func (u *Unanswered) Error() string {
	if u.Why != nil {
		return u.Why.Error()
	}
	return "there is more than one " + u.Noun + " to choose from"
}

// Matching returns the offers that an answer fits, by the most literal reading that fits any.
func Matching(offers []platform.Offer, answer string) []platform.Offer {
	answer = strings.TrimSpace(answer)
	if answer == "" {
		return nil
	}
	readings := []func(platform.Offer) bool{
		func(o platform.Offer) bool { return o.Name == answer },
		func(o platform.Offer) bool { return o.ID == answer || o.Called == answer },
		func(o platform.Offer) bool {
			return slices.ContainsFunc([]string{o.Name, o.ID, o.Called}, func(name string) bool { return strings.EqualFold(name, answer) })
		},
	}
	for _, fits := range readings {
		if found := where(offers, fits); len(found) > 0 {
			return found
		}
	}
	return nil
}

func where(offers []platform.Offer, keep func(platform.Offer) bool) []platform.Offer {
	return slices.DeleteFunc(slices.Clone(offers), func(o platform.Offer) bool { return !keep(o) })
}

// newQuestion has the offers that work, and of those the unlikely ones only if there are no others.
func newQuestion(noun, flag string, offers []platform.Offer) Question {
	choices := where(offers, func(o platform.Offer) bool { return o.Unfit == "" })
	if likely := where(choices, func(o platform.Offer) bool { return !o.Unlikely }); len(likely) > 0 {
		choices = likely
	}
	slices.SortFunc(choices, func(a, b platform.Offer) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return Question{Noun: noun, Flag: flag, Choices: choices}
}

// choose returns the offer that was given, or the only one that works, and otherwise asks.
func (d *drafter) choose(noun, flag, given string, offers []platform.Offer) (platform.Offer, error) {
	question := newQuestion(noun, flag, offers)
	given = strings.TrimSpace(given)
	if given != "" {
		named := Matching(offers, given)
		if len(named) == 0 {
			return platform.Offer{}, &Unanswered{Question: question, Why: fmt.Errorf("there is no %s %q", noun, given)}
		}
		narrowed := newQuestion(noun, flag, named)
		if len(narrowed.Choices) == 0 {
			return platform.Offer{}, &Unanswered{Question: question, Why: fmt.Errorf("the %s %q will not do: %s", noun, given, named[0].Unfit)}
		}
		question = narrowed
	}
	switch {
	case len(question.Choices) == 0:
		return platform.Offer{}, noneWillDo(noun, offers)
	case len(question.Choices) == 1:
		return question.Choices[0], nil
	case d.ask == nil:
		return platform.Offer{}, &Unanswered{Question: question}
	}
	return d.ask(question)
}

func noneWillDo(noun string, offers []platform.Offer) error {
	if len(offers) == 0 {
		return errors.New("there is no " + noun + "; create one")
	}
	var reasons []string
	for _, offer := range offers {
		reasons = append(reasons, fmt.Sprintf("%q: %s", offer.Name, offer.Unfit))
	}
	slices.Sort(reasons)
	return fmt.Errorf("no %s will do: %s", noun, problem.List(reasons))
}

// offersOf makes an offer of each name.
func offersOf(names []string) []platform.Offer {
	var offers []platform.Offer
	for _, name := range names {
		offers = append(offers, platform.Offer{Name: name})
	}
	return offers
}
