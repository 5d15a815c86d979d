/* An async waiter whose event loop runs long tasks, among rivals that want the lock all the time:
 * WaitList::offer, Wait::answerOffer and isOverdue in native/core/wait/.
 *
 * This model has a clock, and the others do not. They show that nobody is left asleep; it shows how
 * long things take. In return its lock is an ideal one, and each call on it is one step.
 */
#define NEVER_OWED 1
#define OWED_OFFER_IS_SHORT 2
#define OWED_OFFER_NEVER_LAPSES 3
#define SKIPPED_IS_WAITED_FOR 4
#define NEWCOMERS_IGNORE_OVERDUE 5
#ifndef BROKEN
#define BROKEN 0
#endif

/* In milliseconds. */
#define STARVATION_TIME 1
#define LAPSE_TIME 3
#define OWED_LAPSE_TIME 150
#define PATROL_INTERVAL 4
#define LONGEST_TASK 100
#define MISSES_UNTIL_OWED 4

#define MOST_TURNS 8

#define CHECK(property, condition) property = (condition); assert(property)
hidden byte slow_waiter_gets_in, hung_waiter_costs_one_delay;

bool isHeld = true;                       /* by a rival */
bool isWoken, isSkipped, isOverdue, isOwed; /* the waiter's record */
byte age, offerAge, taskAge, misses;

/* What the checks know. A turn through which one rival held the lock throughout does not count. */
bool wasReleased, isHung, isIn;
byte turns, idleTime;

#define LAPSES_AT (isOwed && BROKEN != OWED_OFFER_IS_SHORT -> OWED_LAPSE_TIME : LAPSE_TIME)
#define IS_OFFER_OPEN (isWoken && !isSkipped && !(isOwed && BROKEN == OWED_OFFER_NEVER_LAPSES))
#define KEEPS_RIVALS_OUT \
  (isOverdue && (!isSkipped || BROKEN == SKIPPED_IS_WAITED_FOR) && BROKEN != NEWCOMERS_IGNORE_OVERDUE)

inline noteOverdue() { isOverdue = isOverdue || age >= STARVATION_TIME }

active proctype world() {
end:
  do
  /* A rival releases, and may not notice that a waiter with an offer has become overdue. */
  :: d_step { !isIn && isHeld ->
       isHeld = false;
       wasReleased = true;
       if
       :: !isWoken -> noteOverdue(); isWoken = true; offerAge = 0
       :: else
       fi }
  :: d_step { !isIn && !isHeld && !KEEPS_RIVALS_OUT -> isHeld = true }
  /* A rival's patrol finds that the offer has lapsed. */
  :: d_step { !isIn && IS_OFFER_OPEN && offerAge >= LAPSES_AT -> isSkipped = true }

  /* A millisecond passes. Rivals are always ready, so the lock is idle only if it is being kept. */
  :: d_step { !isIn && (isHung || taskAge < LONGEST_TASK) && (isHeld || KEEPS_RIVALS_OUT) &&
              (isHeld || !IS_OFFER_OPEN || offerAge < LAPSES_AT + PATROL_INTERVAL) ->
       age = STARVATION_TIME;
       taskAge = (isHung -> 0 : taskAge + 1);
       offerAge = (isWoken && offerAge < OWED_LAPSE_TIME + PATROL_INTERVAL -> offerAge + 1 : offerAge);
       idleTime = idleTime + (isHung && !isHeld);
       CHECK(hung_waiter_costs_one_delay,
             idleTime <= (isOwed -> OWED_LAPSE_TIME : LAPSE_TIME) + PATROL_INTERVAL) }

  /* The waiter's loop turns, and it answers an offer if it has one. */
  :: d_step { !isIn && !isHung && taskAge > 0 ->
       turns = turns + wasReleased;
       CHECK(slow_waiter_gets_in, turns <= MOST_TURNS);
       wasReleased = false;
       taskAge = 0;
       if
       :: isWoken ->
         misses = misses + isSkipped;
         isOwed = misses >= MISSES_UNTIL_OWED && BROKEN != NEVER_OWED;
         isWoken = false; isSkipped = false; offerAge = 0;
         isIn = !isHeld;
         noteOverdue()
       :: else
       fi }
  :: d_step { !isIn && !isHung -> isHung = true; taskAge = 0; turns = 0 }
  od
}
