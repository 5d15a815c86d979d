/* A bell: native/core/space/member.cc. The other models take it that marking a record wakes its thread.
 *
 * Thread 0 sleeps, with no timeout, and looks for work whenever it wakes. The others leave work and
 * ring. If one fails half-way, later rings may be lost until a sleep times out. An idle notifier's
 * never does, so the calls of its own thread, thread 2, must get through even then.
 */
#include "threads.pml"

#define OWN_NOTIFIER_IS_ONLY_RUNG 1
#define SLEEP_WITHOUT_CAS 2

#define QUIET    0
#define RUNG     1
#define SLEEPING 2
byte bell;
bool hasWork[3];
#define HAS_WORK(t) hasWork[t]
bool isOwnCall, hasFailed;

mtype = {
  Wait_sleep, Thread_spinOnBell, Thread_sleep, Futexes_wait, InKernel, Thread_sleep_exchange,
  Thread_ring, Thread_wakeOwnNotifier, Futexes_wake
};

inline onFailure(how) { hasFailed = true }

active proctype sleeper() {
end:
  do
  :: d_step { pc == Start || pc == Wait_sleep ->
       hasWork[1] = false;
       hasWork[2] = false;
       pc = Thread_sleep }
  :: d_step { pc == Thread_sleep && bell != QUIET -> pc = Thread_spinOnBell }
  :: d_step { pc == Thread_spinOnBell -> bell = QUIET; pc = Wait_sleep }
  :: d_step { pc == Thread_sleep ->
       if
       :: bell == QUIET || BROKEN == SLEEP_WITHOUT_CAS -> bell = SLEEPING; pc = Futexes_wait
       :: else -> pc = Thread_sleep_exchange
       fi }
  :: d_step { pc == Futexes_wait -> pc = (bell == SLEEPING -> InKernel : Thread_sleep_exchange) }
  :: d_step { pc == Thread_sleep_exchange -> bell = QUIET; pc = Wait_sleep }
  /* A timeout, a signal or a spurious return. */
  :: d_step { MAY(TIMEOUT) && pc == InKernel -> upsets++; pc = Thread_sleep_exchange }
  :: d_step { pc == InKernel && IS_GONE(1) && at[2] == Finished ->
       CHECK(waiter_gets_through, (hasFailed -> !(isOwnCall && hasWork[2]) : !ANY(HAS_WORK))) }
  od
}

active [2] proctype ringer() {
end:
  do
  :: d_step { pc == Start -> hasWork[me] = true; isOwnCall = isOwnCall && me != 2; pc = Thread_ring }
  :: d_step { pc == Start && me == 2 ->
       hasWork[me] = true;
       isOwnCall = true;
       pc = (BROKEN == OWN_NOTIFIER_IS_ONLY_RUNG -> Thread_ring : Thread_wakeOwnNotifier) }
  :: d_step { pc == Thread_ring -> pc = (bell == SLEEPING -> Futexes_wake : Finished); bell = RUNG }
  :: d_step { pc == Thread_wakeOwnNotifier -> bell = RUNG; pc = Futexes_wake }
  :: d_step { pc == Futexes_wake ->
       at[0] = (at[0] == InKernel -> Thread_sleep_exchange : at[0]);
       pc = Finished }
  :: d_step { MAY(SECOND_CALL) && pc == Finished -> upsets++; pc = Start }
  :: failureSteps()
  od
}
