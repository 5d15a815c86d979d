/* Mutex: each thread locks and unlocks. */

/* The virtual functions. Those for readers are never reached. */
#define ATTEMPT LockWait_attempt
#define DISPATCH Mutex_dispatch
#define READERS_BLOCK_ME 0
#define READERS_BLOCK_FIRST 0
#define EXCLUDE_READERS 0
#define ADMIT_READERS 0
#define AFTER_UNLOCK Finished
#define IS_STOPPED_HOLDER(t) (at[t] == Stopped && IS_HELD_BY(t))
#include "word.pml"

inline allDispatchSteps() { dispatchSteps() }
inline mutexDispatched() { returnFromDispatch() }
inline mutexRepaired() { repaired() }
inline onRecovered() { skip }
inline onFailure(how) { noteFailure(how) }

active [THREADS] proctype thread() {
  WORD_LOCALS;
end: /* A waiter that is left asleep fails waiter_gets_through. */
  do
  /* WordLock.grab does nothing that the first LockWait::attempt could not. */
  :: d_step { pc == Start -> forgetCall(); pc = LockWait_attempt }
  :: wordSteps()
  od
}
