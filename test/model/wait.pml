/* The records and the wait loop: native/core/wait/wait_list.cc, wait.cc and recovery.cc.
 *
 * Calls are numbered by their arrival, and each has a record. Call t is thread t's first.
 * Nothing ties the order in which they run to those numbers, so every order of arrival is covered.
 */
#include "threads.pml"

#define LEAVE_KEEPS_OFFER 1
#define NO_TRY_AFTER_PUBLISH 2
#define OFFERS_NEVER_LAPSE 3
#define GIVING_WAY_IS_SILENT 4

#define R_PUBLISHED 1
#define R_WOKEN     2
#define R_SKIPPED   4
#define R_ADMITTED  8
#define R_READER    16 /* Role::kRead, not Role::kLock */
#define R_LAPSED    32 /* stands for an old wokenAt, and so is no part of a compare-and-swap */
byte record[4];
byte secondCaller = NOBODY; /* the thread that makes call 3 */

#define CALL_OF(t) (secondCaller == t -> 3 : t)
#define THREAD_OF(c) (c == 3 -> secondCaller : c)
#define call CALL_OF(me)
#define mine record[call]

#define ANY_CALL(holds) (ANY(holds) || holds(3))
#define EACH_CALL(act) act(0); act(1); act(2); act(3)
#define OLDEST(holds) \
  (holds(0) -> 0 : (holds(1) -> 1 : (holds(2) -> 2 : (holds(3) -> 3 : NOBODY))))
#define IS_IN_LIST(c) ((record[c] & (R_PUBLISHED | R_SKIPPED | R_READER)) == R_PUBLISHED)
#define WaitList_front OLDEST(IS_IN_LIST)
#define Wait_isBehindAnyOf (WaitList_front < call)

/* Nothing will happen now unless somebody patrols. */
#define IS_IDLE(t) (IS_GONE(t) || (at[t] == Wait_sleep && !(record[CALL_OF(t)] & R_WOKEN)))
#define IS_QUIET ALL(IS_IDLE)

mtype = {
  Wait_publish, Wait_poll, Wait_sleep, Wait_patrol, Wait_leave
};

/* A thread's variables. Each is zeroed when it is done with, so that equal states look equal. */
#define WAIT_LOCALS \
  bool isReader, isLastTry, hasWon, ownsWokenFlag; \
  byte first, seen /* a RecordSnapshot: a call, and its record as it was read */

mtype returnsTo[3];
#define afterDispatch returnsTo[me]

/* A macro, because Spin cannot pass a conditional expression to an inline. */
#define callDispatch(after) afterDispatch = after; pc = DISPATCH

inline returnFromDispatch() {
  pc = afterDispatch;
  afterDispatch = 0
}

/* Where a thread goes when an attempt returns kPending. */
#define AFTER_PENDING \
  (isLastTry -> (mine -> Wait_leave : Finished) : (mine -> Wait_sleep : Wait_publish))

inline returnDone() {
  hasWon = true;
  isLastTry = false;
  ownsWokenFlag = false;
  pc = (mine -> Wait_leave : User_hold)
}

/* Whether WaitList::offer returns true with no write. */
#define OFFER_STANDS(state) \
  ((state & R_WOKEN) && (!(state & R_LAPSED) || BROKEN == OFFERS_NEVER_LAPSE))

/* The rest of WaitList::offer, for `first` and `seen`. bell.pml shows that marking a record as woken
 * does wake its thread. */
hidden byte isOffered;
inline WaitList_makeOffer() {
  isOffered = false;
  if
  :: (record[first] | R_LAPSED) != (seen | R_LAPSED)
  :: else ->
    if
    :: IS_DEAD(THREAD_OF(first)) -> record[first] = 0
    :: !IS_DEAD(THREAD_OF(first)) && (seen & R_WOKEN) ->
      record[first] = (seen & ~R_LAPSED) | R_SKIPPED
    :: else ->
      record[first] = seen | R_WOKEN;
      isOffered = true
    fi
  fi;
  seen = 0
}

#define HAS_OFFER(c) ((record[c] & (R_WOKEN | R_SKIPPED | R_LAPSED)) == R_WOKEN)
#define LET_LAPSE(c) record[c] = record[c] | (HAS_OFFER(c) -> R_LAPSED : 0)

#define HAS_ROLE(c) ((record[c] & (R_PUBLISHED | R_SKIPPED | R_READER)) == (R_PUBLISHED | role))
hidden byte role, front;
inline WaitList_reapDeadFront(ofReaders, after) {
  role = (ofReaders -> R_READER : 0);
  front = OLDEST(HAS_ROLE);
  if
  :: front != NOBODY && IS_DEAD(THREAD_OF(front)) -> record[front] = 0
  :: else -> pc = after
  fi
}

inline waitSteps() {
  if
  :: d_step { pc == Wait_publish ->
       mine = R_PUBLISHED | (isReader -> R_READER : 0);
       pc = (BROKEN == NO_TRY_AFTER_PUBLISH -> Wait_sleep : Wait_poll) }
  /* BargingWait::start, which leaves the try after publishing to an offer. */
  :: d_step { MAY(GIVE_WAY) && pc == Wait_publish && !isReader ->
       upsets++;
       mine = R_PUBLISHED;
       callDispatch(Wait_sleep);
       pc = (BROKEN == GIVING_WAY_IS_SILENT -> Wait_sleep : pc) }
  :: d_step { pc == Wait_poll || (pc == Wait_sleep && (mine & R_WOKEN)) ->
       ownsWokenFlag = ownsWokenFlag || (!isReader && (mine & R_WOKEN));
       mine = mine & ~(R_WOKEN | R_SKIPPED | R_LAPSED);
       pc = ATTEMPT }
  :: d_step { pc == Wait_leave ->
       mine = 0;
       isReader = isReader && writes[me];
       isLastTry = false;
       ownsWokenFlag = false;
       if
       :: BROKEN == LEAVE_KEEPS_OFFER && !hasWon -> pc = Finished
       :: else -> callDispatch((hasWon -> User_hold : Finished))
       fi }

  /* Wait::lastTry, for a deadline or in place of publishing.  */
  :: d_step { MAY(TIMEOUT) && (pc == Wait_sleep || pc == Wait_publish) ->
       upsets++;
       isLastTry = true;
       pc = Wait_patrol }
  :: d_step { MAY(CANCEL) && pc == Wait_sleep -> upsets++; pc = Wait_leave }
  :: d_step { MAY(LAPSE) && !IS_GONE(me) && HAS_OFFER(call) -> upsets++; LET_LAPSE(call) }

  :: d_step { MAY(EARLY_PATROL) && pc == Wait_sleep -> upsets++; pc = Wait_patrol }
  :: d_step { pc == Wait_sleep && IS_QUIET && patrolsLeft > 0 ->
       patrolsLeft--;
       EACH_CALL(LET_LAPSE);
       pc = Wait_patrol }
  :: d_step { pc == Wait_patrol -> WaitList_reapDeadFront(isReader, REPAIR) }
  :: d_step { pc == Wait_sleep && IS_QUIET && patrolsLeft == 0 ->
       CHECK(waiter_gets_through, ANY(IS_STOPPED_HOLDER)) }

  /* A dead thread's slot may be swept at any time, or never. A sweep wakes nobody. */
  :: d_step { pc == Dead && mine -> mine = 0 }
  fi
}

/* OVERLAP bounds how many threads may be part-way through a dispatch while another runs. One past
 * the bound goes round its dispatch loop uninterrupted, though it may still die or stop anywhere. */
#ifndef OVERLAP
#define OVERLAP 3
#endif
#define IS_DISPATCHING(t) (returnsTo[t] != 0 && at[t] != DISPATCH)
#define MUST_GO_ON \
  (IS_DISPATCHING(me) && IS_DISPATCHING(0) + IS_DISPATCHING(1) + IS_DISPATCHING(2) > OVERLAP)

inline dispatching() {
#if OVERLAP == 3
  allDispatchSteps()
#else
  atomic {
    allDispatchSteps();
    do
    :: MUST_GO_ON -> if :: allDispatchSteps() :: failureSteps() fi
    :: else -> break
    od;
    skip
  }
#endif
}

inline repaired() {
  callDispatch((isLastTry -> Wait_poll : Wait_sleep))
}
