/* One key of a KeyedMutex: native/core/primitives/keyed_mutex.cc. Each thread locks and unlocks. */

#define NO_LOOK_FOR_RIVALS 40
#define BACKING_OFF_IS_SILENT 41
#define DEATH_IS_SILENT 42
#define EVERY_CLAIM_ABANDONS 43
#define TAKE_OVER_WITHOUT_CAS 44

/* Each thread's claim, and the one that has been abandoned with no owner. */
#define C_PUBLISHED 1
#define C_HELD      2
#define C_ABANDONED 4
byte claim[3];
bool hasOwnerless;
#define HAS_CLAIM(t) (claim[t] != 0)
#define IS_RIVAL(t) (t != me && claim[t] != 0)

#define ATTEMPT KeyWait_attempt
#define REPAIR KeyedMutex_repair
#define IS_STOPPED_HOLDER(t) (at[t] == Stopped && HAS_CLAIM(t))
#include "barging.pml"

mtype = {
  KeyWait_attempt, KeyWait_takeOver, KeyedMutex_claim, KeyedMutex_claim_look,
  KeyedMutex_claim_hold, KeyedMutex_claim_backOff, KeyedMutex_unlock_offer, KeyedMutex_repair
};

/* What the checks know, and the protocol does not. */
bool isTorn;       /* a thread died inside, and nobody has recovered */
bool hasOwnerDied; /* the same, or in the instant of taking or releasing the key */
hidden byte only_a_holder_abandons;
#define WRITES(t) writes[t]

inline onFailure(how) {
  if
  :: how == Dead ->
    isTorn = isTorn || writes[me];
    hasOwnerDied = hasOwnerDied || (claim[me] & C_HELD);
    writes[me] = false
  :: else
  fi;
  forgetWait()
}

inline enter() {
  CHECK(mutual_exclusion, !ANY(WRITES));
  CHECK(death_is_reported, !isTorn || (claim[me] & C_ABANDONED));
  CHECK(only_a_holder_abandons, hasOwnerDied || !(claim[me] & C_ABANDONED));
  writes[me] = true;
  returnDone()
}

#define IS_DEAD_CLAIM(t) (IS_DEAD(t) && claim[t] != 0)
hidden byte dead;
inline abandon(t) {
  if
  :: ((claim[t] & C_HELD) && BROKEN != DEATH_IS_SILENT) || BROKEN == EVERY_CLAIM_ABANDONS ->
    hasOwnerless = true
  :: else
  fi;
  claim[t] = 0
}

inline allDispatchSteps() {
  if
  :: offerSteps()
  :: d_step { pc == WaitList_mayGo ->
       if
       :: ANY(HAS_CLAIM) -> endOffering()
       :: else -> pc = WaitList_offer
       fi }
  fi
}

active [THREADS] proctype thread() {
  WAIT_LOCALS;
end: /* A waiter that is left asleep fails waiter_gets_through. */
  do
  /* KeyedMutex::tryFastLock claims without a first look for rivals. */
  :: d_step { pc == Start -> pc = KeyedMutex_claim }
  :: d_step { pc == Start -> pc = KeyWait_attempt }

  :: d_step { pc == KeyWait_attempt && Wait_isBehindAnyOf -> passTurnOn() }
  :: d_step { pc == KeyWait_attempt ->
       if
       :: ANY(IS_RIVAL) -> pc = AFTER_PENDING
       :: else -> pc = (hasOwnerless -> KeyWait_takeOver : KeyedMutex_claim)
       fi }
  :: d_step { pc == KeyWait_takeOver ->
       if
       :: hasOwnerless || BROKEN == TAKE_OVER_WITHOUT_CAS ->
         hasOwnerless = false;
         claim[me] = C_PUBLISHED | C_HELD | C_ABANDONED;
         enter()
       :: else -> pc = KeyWait_attempt
       fi }
  :: d_step { pc == KeyedMutex_claim -> claim[me] = C_PUBLISHED; pc = KeyedMutex_claim_look }
  :: d_step { pc == KeyedMutex_claim_look ->
       if
       :: (ANY(IS_RIVAL) || hasOwnerless) && BROKEN != NO_LOOK_FOR_RIVALS ->
         pc = KeyedMutex_claim_backOff
       :: else -> pc = KeyedMutex_claim_hold
       fi }
  :: d_step { pc == KeyedMutex_claim_hold -> claim[me] = C_PUBLISHED | C_HELD; enter() }
  :: d_step { pc == KeyedMutex_claim_backOff ->
       claim[me] = 0;
       if
       :: BROKEN == BACKING_OFF_IS_SILENT -> pc = KeyWait_attempt
       :: else -> callDispatch(KeyWait_attempt)
       fi }

  /* KeyedMutex::markRecovered */
  :: d_step { pc == User_hold && (claim[me] & C_ABANDONED) ->
       claim[me] = claim[me] & ~C_ABANDONED;
       isTorn = false;
       hasOwnerDied = false }
  /* KeyedMutex::unlock. If the key is still abandoned, the holder has failed to recover. */
  :: d_step { pc == User_hold ->
       hasOwnerless = hasOwnerless || (claim[me] & C_ABANDONED);
       claim[me] = 0;
       writes[me] = false;
       hasWon = false;
       pc = KeyedMutex_unlock_offer }
  :: d_step { pc == KeyedMutex_unlock_offer -> callDispatch(Finished) }
  :: d_step { pc == KeyedMutex_unlock_offer && MAY_SEEM_AWAKE -> pc = Finished }

  :: d_step { pc == KeyedMutex_repair ->
       dead = (IS_DEAD_CLAIM(0) -> 0 : (IS_DEAD_CLAIM(1) -> 1 : (IS_DEAD_CLAIM(2) -> 2 : NOBODY)));
       if
       :: dead != NOBODY -> abandon(dead)
       :: else -> repaired()
       fi }
  /* KeyedMutex::sweep */
  :: d_step { pc == Dead && claim[me] -> abandon(me) }

  :: d_step { MAY(SECOND_CALL) && pc == Finished && secondCaller == NOBODY ->
       upsets++;
       secondCaller = me;
       pc = Start }
  :: dispatching()
  :: waitSteps()
  :: failureSteps()
  od
}
