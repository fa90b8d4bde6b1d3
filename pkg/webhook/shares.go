package webhook

import (
	"maps"
	"slices"

	"github.com/migslice/migslice/pkg/api"
	"github.com/migslice/migslice/pkg/geometry"
)

// consumer is a container's part in the pod's demand.
type consumer struct {
	limits counts
	// transient marks an init container that exits before the next one starts.
	transient bool
}

// share is one claim and the indexes of the consumers that use all of it.
type share struct {
	api.Request
	consumers []int
}

// planShares divides a pod's slices into claims. Consumers come in the order in
// which they start.
//
// The slices of a profile are numbered, and each consumer takes the next ones
// that no running container has. So an init container's slices are reused, and
// the total is the pod's effective request. The numbers are then cut into claims
// wherever the set of consumers changes, because a container can name a claim
// only once.
func planShares(consumers []consumer) []share {
	usersOfSlice := map[geometry.Profile][][]int{}
	kept := counts{}
	for i, c := range consumers {
		for profile, count := range c.limits {
			users := usersOfSlice[profile]
			for number := kept[profile]; number < kept[profile]+count; number++ {
				if number == len(users) {
					users = append(users, nil)
				}
				users[number] = append(users[number], i)
			}
			usersOfSlice[profile] = users
			if !c.transient {
				kept[profile] += count
			}
		}
	}

	var shares []share
	for _, profile := range slices.SortedFunc(maps.Keys(usersOfSlice), geometry.Profile.Compare) {
		for number, users := range usersOfSlice[profile] {
			last := len(shares) - 1
			if number > 0 && slices.Equal(shares[last].consumers, users) && shares[last].Count < api.MaxSlicesPerClaim {
				shares[last].Count++
			} else {
				shares = append(shares, share{api.Request{Profile: profile, Count: 1}, users})
			}
		}
	}
	return shares
}
