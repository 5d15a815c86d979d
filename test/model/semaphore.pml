/* A Semaphore of two permits: native/core/primitives/semaphore.cc and lib/locks/semaphore.ts.
 *
 * Thread HEAVY asks for both permits, and the others for one.
 */
#define PERMITS 2
#ifndef HEAVY
#define HEAVY 0
#endif
#define WANTS(t) (t == HEAVY -> 2 : 1)

#define COMMIT_WITHOUT_CAS 50
#define IDLE_LEASES_ARE_FREE 51
#define RENEWAL_UNDOES_REVOCATION 52
#define DEAD_HOLDER_STAYS 53

/* A lease word: whether the thread holds what it wants, and the opposite of kRevoked. */
#define L_OPEN 1
#define L_HELD 2
byte lease[3];
#define HOLDS(t) (lease[t] & L_HELD -> WANTS(t) : 0)
#define LEASES(t) (lease[t] -> WANTS(t) : 0)
#define HELD (HOLDS(0) + HOLDS(1) + HOLDS(2))
#define LEASED (BROKEN == IDLE_LEASES_ARE_FREE -> HELD : LEASES(0) + LEASES(1) + LEASES(2))
#define REVOKE(t) lease[t] = lease[t] & ~L_OPEN
#define Leases_revokeAll REVOKE(0); REVOKE(1); REVOKE(2)

/* In place of the count of grants: whether it is as each thread last read it. */
bool seesLastGrant[3];

#define ATTEMPT AcquireWait_attempt
#define REPAIR Leases_reapDeadHolders
#define IS_STOPPED_HOLDER(t) (at[t] == Stopped && (lease[t] & L_HELD))
#include "barging.pml"

mtype = {
  AcquireWait_attempt, Semaphore_take_count, Semaphore_take_renew, Semaphore_take_commit,
  Semaphore_take_backOff, Semaphore_renewed, Semaphore_release, Leases_reapDeadHolders
};

hidden byte never_too_many;
#define USES(t) (writes[t] -> WANTS(t) : 0)

inline onFailure(how) {
  writes[me] = writes[me] && how != Dead;
  seesLastGrant[me] = false;
  hasBackedOff = false;
  forgetWait()
}

inline enter() {
  writes[me] = true;
  CHECK(never_too_many, USES(0) + USES(1) + USES(2) <= PERMITS)
}

inline refuse() {
  seesLastGrant[me] = false;
  if
  :: hasBackedOff -> hasBackedOff = false; callDispatch(AFTER_PENDING)
  :: else -> passTurnOn()
  fi
}

#define REAP(t) lease[t] = (IS_DEAD(t) && (lease[t] & L_HELD) -> 0 : lease[t])

inline allDispatchSteps() {
  if
  :: offerSteps()
  :: d_step { pc == WaitList_mayGo ->
       Leases_revokeAll;
       if
       :: HELD + WANTS(THREAD_OF(first)) > PERMITS -> endOffering()
       :: else -> pc = WaitList_offer
       fi }
  fi
}

active [THREADS] proctype thread() {
  WAIT_LOCALS;
  bool hasBackedOff;
end: /* A waiter that is left asleep fails waiter_gets_through. */
  do
  /* The fast path in lib/, within the thread's lease. */
  :: d_step { pc == Start ->
       if
       :: lease[me] == L_OPEN -> lease[me] = L_OPEN | L_HELD; enter(); pc = User_hold
       :: else -> pc = AcquireWait_attempt
       fi }

  :: d_step { pc == AcquireWait_attempt || pc == Semaphore_take_backOff ->
       lease[me] = 0;
       seesLastGrant[me] = true;
       pc = Semaphore_take_count }
  :: d_step { pc == Semaphore_take_count ->
       if
       :: LEASED + WANTS(me) <= PERMITS -> pc = Semaphore_take_renew
       :: else ->
         Leases_revokeAll;
         if
         :: HELD + WANTS(me) <= PERMITS -> pc = Semaphore_take_renew
         :: else -> refuse()
         fi
       fi }
  /* The permits are kept for an overdue waiter. */
  :: d_step { pc == Semaphore_take_count && Wait_isBehindAnyOf -> Leases_revokeAll; refuse() }
  :: d_step { pc == Semaphore_take_renew -> lease[me] = L_OPEN | L_HELD; pc = Semaphore_take_commit }
  :: d_step { pc == Semaphore_take_commit ->
       if
       :: seesLastGrant[me] || BROKEN == COMMIT_WITHOUT_CAS ->
         seesLastGrant[0] = false; seesLastGrant[1] = false; seesLastGrant[2] = false;
         hasBackedOff = false;
         enter();
         returnDone();
         pc = (mine || BROKEN == RENEWAL_UNDOES_REVOCATION -> pc : Semaphore_renewed)
       :: else -> hasBackedOff = true; pc = Semaphore_take_backOff
       fi }
  :: d_step { pc == Semaphore_renewed -> callDispatch(User_hold) }
  :: d_step { pc == Semaphore_renewed && MAY_SEEM_AWAKE -> pc = User_hold }

  :: d_step { pc == User_hold ->
       writes[me] = false;
       hasWon = false;
       if
       :: lease[me] & L_OPEN -> lease[me] = L_OPEN; pc = Finished
       :: else -> pc = Semaphore_release
       fi }
  :: d_step { pc == Semaphore_release -> lease[me] = 0; callDispatch(Finished) }
  :: d_step { pc == Semaphore_release && MAY_SEEM_AWAKE -> lease[me] = 0; pc = Finished }

  :: d_step { pc == Leases_reapDeadHolders ->
       if
       :: BROKEN != DEAD_HOLDER_STAYS -> REAP(0); REAP(1); REAP(2)
       :: else
       fi;
       repaired() }
  /* sweep */
  :: d_step { pc == Dead && lease[me] -> lease[me] = 0 }

  :: d_step { MAY(SECOND_CALL) && pc == Finished && secondCaller == NOBODY ->
       upsets++;
       secondCaller = me;
       pc = Start }
  :: dispatching()
  :: waitSteps()
  :: failureSteps()
  od
}
