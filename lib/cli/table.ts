// Aligned columns. Only the last may hold users' text, whose width on a terminal is not its length.
import { Style, styled } from './output'

export interface Row {
  cells: string[]
  style?: Style | undefined
}

/** A heading that starts with `>` aligns its column to the right. */
export function table(headings: string[], rows: Row[]): string[] {
  const isRight = headings.map((heading) => heading.startsWith('>'))
  const titles = headings.map((heading) => heading.replace(/^>/, ''))
  const widths = titles.map((title, column) =>
    rows.reduce((width, { cells }) => Math.max(width, cells[column]!.length), title.length),
  )
  widths[widths.length - 1] = 0
  const pad = (cell: string, column: number): string =>
    isRight[column] ? cell.padStart(widths[column]!) : cell.padEnd(widths[column]!)
  const all: Row[] = [{ cells: titles, style: Style.Heading }, ...rows]
  return all.map(({ cells, style }) => styled(cells.map(pad).join('  '), style))
}
