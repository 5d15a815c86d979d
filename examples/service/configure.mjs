// Changes one setting in every running instance: node configure.mjs limit 500
import { config } from './shared.mjs'

const [name, text] = process.argv.slice(2)
const names = Object.keys(config.load())
if (!names.includes(name) || !/^[1-9]\d{0,9}$/.test(text)) {
  console.error(`Give one of ${names.join(', ')}, and a whole number above 0`)
  process.exit(2)
}
console.log(config.update((settings) => ({ ...settings, [name]: Number(text) })))
