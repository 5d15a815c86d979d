/* Three threads, and what may befall them.
 *
 * A thread is a state machine: `pc` names its next step, and each d_step is one indivisible access
 * to shared memory with the local work around it. A thread may die or stop between any two steps.
 */

#ifndef THREADS
#define THREADS 3
#endif

/* How many upsets one run may have, and of which kinds. */
#ifndef UPSETS
#define UPSETS 1
#endif
#ifndef KINDS
#define KINDS EVERY_KIND
#endif
#define DEATH        1
#define STOP         2  /* for good: a pause that ends is just an interleaving */
#define TIMEOUT      4  /* also a tryLock */
#define CANCEL       8
#define LAPSE        16 /* an offer outlives kLapseTime though its waiter runs */
#define EARLY_PATROL 32 /* a patrol that is not needed, and races the others */
#define SECOND_CALL  64
#define GIVE_WAY     128 /* a caller that meets a hog sleeps without another try */
#define EVERY_KIND   255

byte upsets;
#define MAY(kind) (upsets < UPSETS && ((KINDS) & (kind)))

/* The patrols that the survivors may count on. There are none until a thread has died or stopped,
 * so a patrol never hides a lost wake-up. */
#define PATROLS_PER_FAILURE 2
byte patrolsLeft;

/* -DBROKEN=name selects a deliberate fault. */
#ifndef BROKEN
#define BROKEN 0
#endif

#define NOBODY 7
#define ANY(holds) (holds(0) || holds(1) || holds(2))
#define ALL(holds) (holds(0) && holds(1) && holds(2))

mtype = { Start, Finished, Dead, Stopped };
mtype at[3] = Start;
#define me _pid
#define pc at[me]
#define IS_DEAD(t) (at[t] == Dead)
#define IS_GONE(t) (t >= THREADS || at[t] == Finished || at[t] == Dead || at[t] == Stopped)

/* A failed assertion prints its expression, so each check goes through a flag with a name. */
#define CHECK(property, condition) property = (condition); assert(property)
hidden byte mutual_exclusion, death_is_reported, waiter_gets_through;

inline fail(how) {
  upsets++;
  patrolsLeft = patrolsLeft + PATROLS_PER_FAILURE;
  onFailure(how);
  pc = how
}

inline failureSteps() {
  if
  :: d_step { MAY(DEATH) && !IS_GONE(me) && pc != Start -> fail(Dead) }
  :: d_step { MAY(STOP) && !IS_GONE(me) && pc != Start -> fail(Stopped) }
  fi
}
