import 'express-session'

declare module 'express-session' {
  interface SessionData {
    /** How many of each product, by id. */
    cart: Record<string, number>
  }
}
