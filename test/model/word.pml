/* The lock in a cell's word: native/core/primitives/mutex.cc and lib/locks/word-lock.ts.
 *
 * Whether a waiter is overdue is a free choice, so any tuning is covered.
 */

#define SLEEPER_KEEPS_WOKEN 10
#define NO_LOOK_AFTER_CLEARING 11
#define BARGING_IGNORES_WOKEN 12
#define DEATH_IS_SILENT 13
#define REPAIR_TAKES_FROM_STOPPED 14
#define TAKE_WITHOUT_CAS 15
#define REPAIR_BLAMES_A_WAITER 16

/* With -DPLAIN nobody is overdue. */
#ifndef PLAIN
#define PLAIN 0
#endif

#define OWNER     3 /* kLocked and the owner's id: zero, or the thread plus one */
#define WOKEN     4
#define STARVING  8
#define WAITERS   16
#define ABANDONED 32
#define READERS   64
#define QUEUE_FLAGS (WAITERS | WOKEN | STARVING)
byte word;

#define IS_HELD_BY(t) ((word & OWNER) == t + 1)
#define unlockWillWake(s) ((s & (WAITERS | WOKEN)) == WAITERS)
#define awaitingWake(s) ((s | WAITERS) & ~WOKEN)

#define REPAIR Mutex_repair
#include "wait.pml"

/* What the checks know, and the protocol does not. */
bool writes[3], reads[3];
bool isTorn;      /* a thread died inside, and nobody has recovered */
bool hasOwnerDied; /* the same, or in the instant of taking the lock */
hidden byte only_a_holder_abandons;
#define WRITES(t) writes[t]
#define IS_INSIDE(t) (writes[t] || reads[t])

mtype = {
  LockWait_attempt, LockWait_mayTake, LockWait_take, LockWait_prepareToSleep,
  Mutex_dispatch, Mutex_dispatch_front, Mutex_dispatch_cas, Mutex_dispatch_offer,
  Mutex_clearQueueFlags, Mutex_clearQueueFlags_look,
  Mutex_repair, Mutex_release, User_hold
};

#define WORD_LOCALS WAIT_LOCALS; byte state /* the word as it was read */

inline forgetCall() {
  afterDispatch = 0; isReader = false; isLastTry = false; hasWon = false; ownsWokenFlag = false;
  first = 0; seen = 0; state = 0
}

inline noteFailure(how) {
  if
  :: how == Dead ->
    isTorn = isTorn || writes[me];
    hasOwnerDied = hasOwnerDied || IS_HELD_BY(me);
    writes[me] = false;
    reads[me] = false
  :: else
  fi;
  forgetCall()
}

inline enterExclusively() {
  CHECK(mutual_exclusion, !ANY(IS_INSIDE));
  CHECK(death_is_reported, !isTorn || (word & ABANDONED));
  CHECK(only_a_holder_abandons, hasOwnerDied || !(word & ABANDONED));
  writes[me] = true;
  returnDone()
}

/* Mutex::take, from the word `from`. */
inline take(from) {
  if
  :: word == from || BROKEN == TAKE_WITHOUT_CAS ->
    word = (from & ~(ownsWokenFlag -> WOKEN : 0)) | (me + 1);
    if
    :: word & READERS -> pc = EXCLUDE_READERS
    :: else -> enterExclusively()
    fi
  :: else -> pc = ATTEMPT
  fi;
  state = 0
}

hidden byte next;
inline prepareToSleep(from, mode) {
  next = awaitingWake(from) | (mode) | (BROKEN == SLEEPER_KEEPS_WOKEN -> from & WOKEN : 0);
  if
  :: next != from && word != from -> pc = LockWait_attempt
  :: else ->
    word = (next == from -> word : next);
    ownsWokenFlag = false;
    if
    :: next & OWNER -> pc = AFTER_PENDING
    :: else -> callDispatch(AFTER_PENDING)
    fi
  fi;
  state = 0
}

inline mayNotTake() {
  if
  :: mine -> pc = LockWait_prepareToSleep
  :: else -> state = 0; pc = AFTER_PENDING
  fi
}

/* Where the word alone decides, a load and the compare-and-swap that checks it are one step. */
inline attemptSteps() {
  if
  :: d_step { pc == LockWait_attempt ->
       if
       :: (word & OWNER) && mine -> prepareToSleep(word, 0)
       :: (word & OWNER) && !mine -> pc = AFTER_PENDING
       :: !(word & (OWNER | STARVING | READERS)) -> take(word)
       :: else -> state = word; pc = (word & STARVING -> LockWait_mayTake : READERS_BLOCK_ME)
       fi }
  :: d_step { !PLAIN && pc == LockWait_attempt && (word & OWNER) && mine && !(word & STARVING) ->
       prepareToSleep(word, STARVING) }
  :: d_step { pc == LockWait_mayTake ->
       if
       :: Wait_isBehindAnyOf -> mayNotTake()
       :: else -> pc = (state & READERS -> READERS_BLOCK_ME : LockWait_take)
       fi }
  :: d_step { pc == LockWait_take -> take(state) }
  :: d_step { pc == LockWait_prepareToSleep -> prepareToSleep(state, 0) }
  :: d_step { !PLAIN && pc == LockWait_prepareToSleep && !(state & STARVING) ->
       prepareToSleep(state, STARVING) }
  fi
}

inline endDispatchRound(isOver) {
  if
  :: isOver -> mutexDispatched()
  :: else -> pc = Mutex_dispatch
  fi;
  state = 0; first = 0; seen = 0
}

inline offerToFirst() {
  if
  :: OFFER_STANDS(seen) -> endDispatchRound(true)
  :: else -> state = 0; pc = Mutex_dispatch_offer
  fi
}

inline dispatchSteps() {
  if
  :: d_step { pc == Mutex_dispatch -> state = word; pc = Mutex_dispatch_front }
  :: d_step { pc == Mutex_dispatch_front ->
       first = WaitList_front;
       if
       :: first == NOBODY && (state & QUEUE_FLAGS) -> pc = Mutex_clearQueueFlags
       :: first == NOBODY && !(state & QUEUE_FLAGS) -> endDispatchRound(true)
       :: else ->
         seen = record[first];
         if
         :: !(state & OWNER) -> pc = (state & READERS -> READERS_BLOCK_FIRST : Mutex_dispatch_cas)
         :: (state & OWNER) && (seen & R_WOKEN) -> offerToFirst()
         :: (state & OWNER) && !(seen & R_WOKEN) && unlockWillWake(state) -> endDispatchRound(true)
         :: else -> first = 0; seen = 0; pc = Mutex_dispatch_cas
         fi
       fi }
  :: d_step { pc == Mutex_dispatch_cas ->
       if
       :: word != state -> endDispatchRound(false)
       :: word == state && (state & OWNER) -> word = awaitingWake(state); endDispatchRound(true)
       :: else -> word = state | WAITERS | WOKEN; offerToFirst()
       fi }
  :: d_step { !PLAIN && pc == Mutex_dispatch_cas && word == state && !(state & (OWNER | STARVING)) ->
       word = state | WAITERS | WOKEN | STARVING;
       offerToFirst() }
  :: d_step { pc == Mutex_dispatch_offer -> WaitList_makeOffer(); endDispatchRound(isOffered) }
  :: d_step { pc == Mutex_clearQueueFlags ->
       if
       :: word == state ->
         word = state & ~QUEUE_FLAGS;
         state = 0;
         pc = Mutex_clearQueueFlags_look
       :: else -> endDispatchRound(false)
       fi }
  :: d_step { pc == Mutex_clearQueueFlags_look ->
       front = WaitList_front;
       endDispatchRound((front == NOBODY || BROKEN == NO_LOOK_AFTER_CLEARING)) }
  fi
}

inline abandon() {
  word = (word & ~OWNER) | (BROKEN == DEATH_IS_SILENT -> 0 : ABANDONED)
}

inline release(mode) {
  word = (word & ~(OWNER | STARVING)) | mode;
  writes[me] = false;
  callDispatch(AFTER_UNLOCK)
}

#define IS_BARGING(flags) \
  (flags == (WAITERS | WOKEN) || (BROKEN == BARGING_IGNORES_WOKEN && flags == WAITERS))
#define SEEMS_DEAD_HOLDER(t) \
  (IS_HELD_BY(t) && (IS_DEAD(t) || (BROKEN == REPAIR_TAKES_FROM_STOPPED && at[t] == Stopped)))

inline holderSteps() {
  if
  /* WordLock.release. If it is still abandoned, the holder has failed to recover. */
  :: d_step { pc == User_hold && writes[me] ->
       hasWon = false;
       isReader = false;
       if
       :: word == me + 1 || IS_BARGING((word & ~OWNER)) ->
         word = word & ~OWNER;
         writes[me] = false;
         pc = Finished
       :: else -> pc = (word & READERS -> ADMIT_READERS : Mutex_release)
       fi }
  /* Mutex::markRecovered */
  :: d_step { pc == User_hold && writes[me] && (word & ABANDONED) ->
       word = word & ~ABANDONED;
       isTorn = false;
       hasOwnerDied = false;
       onRecovered() }
  :: d_step { pc == Mutex_release -> release(0) }
  :: d_step { !PLAIN && pc == Mutex_release && (word & WAITERS) -> release(STARVING) }

  :: d_step { pc == Mutex_repair ->
       if
       :: ANY(SEEMS_DEAD_HOLDER) -> abandon()
       :: BROKEN == REPAIR_BLAMES_A_WAITER && ANY(IS_DEAD) && !(word & OWNER) -> abandon()
       :: else
       fi;
       mutexRepaired() }
  /* Mutex::noteOverdueWaiter */
  :: d_step { !PLAIN && pc == Mutex_repair && mine && !isReader && (word & OWNER) &&
              !(word & STARVING) && !ANY(SEEMS_DEAD_HOLDER) ->
       word = word | STARVING;
       mutexRepaired() }
  /* sweep */
  :: d_step { pc == Dead && IS_HELD_BY(me) -> abandon() }

  :: d_step { MAY(SECOND_CALL) && pc == Finished && secondCaller == NOBODY ->
       upsets++;
       secondCaller = me;
       pc = Start }
  fi
}

inline wordSteps() {
  if
  :: attemptSteps()
  :: dispatching()
  :: holderSteps()
  :: waitSteps()
  :: failureSteps()
  fi
}
