import { type Metric, type Spread, UNITS } from '../harness/model.js'

const number = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 })

/** For each unit, its multiples from the largest down. */
const SCALES: Record<string, [number, string][]> = {
  '/s': [
    [1e6, ' M/s'],
    [1e3, ' k/s'],
    [1, ' /s'],
  ],
  ms: [
    [1e3, ' s'],
    [1, ' ms'],
    [1e-3, ' µs'],
    [1e-6, ' ns'],
  ],
  B: [
    [2 ** 20, ' MiB'],
    [2 ** 10, ' KiB'],
    [1, ' B'],
  ],
  '%': [[1, '%']],
  count: [[1, '']],
}

export type Format = (value: number) => string

export const times: Format = (value) => `${number.format(value)}×`

export function inUnitsOf(metric: Metric): Format {
  const scales = SCALES[UNITS[metric]]!
  return (value) => {
    const [size, suffix] = scales.find(([size]) => Math.abs(value) >= size) ?? scales.at(-1)!
    return number.format(value / size) + suffix
  }
}

export function withSpread({ median, min, max }: Spread, format: Format): string {
  return min === max ? format(median) : `${format(median)} (${format(min)} to ${format(max)})`
}
