package kubelet

import (
	"sync"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	drapb "k8s.io/kubelet/pkg/apis/dra/v1"
)

// claimUsers keeps a shared claim prepared until its last pod has ended.
type claimUsers struct {
	mutex   sync.Mutex
	byClaim map[string]sets.Set[types.UID]
}

func (u *claimUsers) join(pod types.UID, claims []*drapb.Claim) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	if u.byClaim == nil {
		u.byClaim = map[string]sets.Set[types.UID]{}
	}
	for _, claim := range claims {
		u.byClaim[claim.GetUid()] = u.byClaim[claim.GetUid()].Clone().Insert(pod)
	}
}

// leave returns the claims that no pod uses any more.
func (u *claimUsers) leave(pod types.UID, claims []*drapb.Claim) (unused []*drapb.Claim) {
	u.mutex.Lock()
	defer u.mutex.Unlock()
	for _, claim := range claims {
		if u.byClaim[claim.GetUid()].Delete(pod).Len() == 0 {
			delete(u.byClaim, claim.GetUid())
			unused = append(unused, claim)
		}
	}
	return unused
}
