package client_test

import (
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/zabra/zabra/internal/rig/testbed"
)

// suite runs unchanged on Zabra and on ZooKeeper.
var suite = []func(*fixture){
	readsAndWrites, errorsNameThePath, badInputIsRefusedLocally, kindsOfNode, nilAndLargeData,
	multiIsAtomic, multiReadFailsByPart, pipelineKeepsOrder, goroutinesGetTheirOwnReplies,
	chrootHidesTheRest, aclsAndIdentities, badCredentialEndsTheClient, closeEndsTheSession,

	oneShotWatches, persistentWatches, closingAWatchSparesOthers, slowWatcherIsToldOfTheGap,
	watchesSurviveAnOutage, manyWatchesAreRestored,

	statesAreToldInOrder, credentialsAreRestored, lostWriteIsNotRetried, unsentWriteIsKnownToHaveFailed,
	silentServerIsLeft, expiryIsFinal, saslFailsWhereThereIsNone,

	lockQueuesInOrder, lockSurvivesLostMessages, abandonedLockLeavesTheQueue, lockInDoubtIsConfirmed,
	lockIsLostWithItsNode, lockIsLostWithItsUnreadableNode, onlyEphemeralNodesContend, lockIsInDoubtBeforeItMoves, electionIsObserved,
	cacheFollowsTheTree, cacheRecoversFromAnOutage, cacheSurvivesLostReplies, cacheSaysWhatChanged,

	tryLockDoesNotWait, readersShareAndWritersDoNot, semaphoreAdmitsItsLimit, lockRidesOutACut, leadResumesOrStandsAgain,
	leadStandsAgainWhenItsPlaceIsDeleted, semaphoreWaiterIsLostWithTheLeases,
	registrationComesBack, registrationWaitsForAnotherSession, everythingRecoversInANewSession,
	registrationReplacesItsSessionsData, registrationOutlastsItsChroot,
	parentsAreCreated, createOnceSurvivesLostMessages, createOnceClaimsNoEarlierNode, abandonedCreateOnceLeavesNoContender,
	subtreeIsDeleted, readsAreRetried,
}

func TestSuite(t *testing.T) { runSuite(t, testbed.Zabra) }

func runSuite(t *testing.T, kind testbed.Kind) {
	cluster := startCluster(t, testbed.Options{
		Kind:       kind,
		Settings:   map[string]string{"tickTime": "100", "maxSessionTimeout": "60000"},
		Properties: map[string]string{"zookeeper.extendedTypesEnabled": "true"},
	})
	for _, test := range suite {
		name := runtime.FuncForPC(reflect.ValueOf(test).Pointer()).Name()
		t.Run(name[strings.LastIndex(name, ".")+1:], func(t *testing.T) {
			t.Parallel()
			test(newFixture(t, kind, cluster.Addrs()...))
		})
	}
}
