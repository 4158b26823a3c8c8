//! Classic BPF, with the instructions that `seccomp(2)` allows.
//!
//! A program is checked once. It then always ends, since every jump goes forward and the last instruction returns.

use crate::{Errno, Result, budget, errno::ensure};
use alloc::vec::Vec;
use linux_raw_sys::ptrace::*;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// `struct seccomp_data`, in the words that a program loads.
pub type Input = [u32; 16];

const CLASS: u32 = 7;
const OPERATION: u32 = 0xf0;

const LOAD_INPUT: u32 = BPF_LD | BPF_W | BPF_ABS;
const LOAD_LENGTH: u32 = BPF_LD | BPF_W | BPF_LEN;
const LOAD_CONSTANT: u32 = BPF_LD | BPF_IMM;
const LOAD_SCRATCH: u32 = BPF_LD | BPF_MEM;
const LOAD_X_LENGTH: u32 = BPF_LDX | BPF_W | BPF_LEN;
const LOAD_X_CONSTANT: u32 = BPF_LDX | BPF_IMM;
const LOAD_X_SCRATCH: u32 = BPF_LDX | BPF_MEM;
const COPY_TO_X: u32 = BPF_MISC | BPF_TAX;
const COPY_FROM_X: u32 = BPF_MISC | BPF_TXA;
const NEGATE: u32 = BPF_ALU | BPF_NEG;
const JUMP: u32 = BPF_JMP | BPF_JA;
const RETURN_CONSTANT: u32 = BPF_RET | BPF_K;
const RETURN_A: u32 = BPF_RET | BPF_A;

/// `struct sock_filter`.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Instruction {
    code: u16,
    /// How many instructions a test skips if it holds, and if it does not.
    skips: [u8; 2],
    constant: u32,
}

impl Instruction {
    fn is_allowed(self) -> bool {
        let (code, constant) = (u32::from(self.code), self.constant);
        let has_constant = code & BPF_X == 0;
        match (code, code & CLASS, code & OPERATION) {
            (0x100.., ..) => false,
            (LOAD_INPUT, ..) => constant.is_multiple_of(4) && (constant as usize) < size_of::<Input>(),
            (LOAD_SCRATCH | LOAD_X_SCRATCH | BPF_ST | BPF_STX, ..) => constant < BPF_MEMWORDS,
            (LOAD_LENGTH | LOAD_CONSTANT | LOAD_X_LENGTH | LOAD_X_CONSTANT, ..) => true,
            (COPY_TO_X | COPY_FROM_X | NEGATE | JUMP | RETURN_CONSTANT | RETURN_A, ..) => true,
            (_, BPF_ALU, BPF_DIV) => !has_constant || constant != 0,
            (_, BPF_ALU, BPF_LSH | BPF_RSH) => !has_constant || constant < u32::BITS,
            (_, BPF_ALU, operation) => {
                [BPF_ADD, BPF_SUB, BPF_MUL, BPF_AND, BPF_OR, BPF_XOR].contains(&operation)
            }
            (_, BPF_JMP, test) => [BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET].contains(&test),
            _ => false,
        }
    }

    /// How many instructions it may skip on the way to the next. `None` if it returns.
    fn ways_on(self) -> Option<[usize; 2]> {
        match u32::from(self.code) {
            RETURN_CONSTANT | RETURN_A => None,
            JUMP => Some([self.constant as usize; 2]),
            code if code & CLASS == BPF_JMP => Some(self.skips.map(usize::from)),
            _ => Some([0; 2]),
        }
    }
}

pub struct Program(Vec<Instruction>);

impl Program {
    pub fn check(instructions: Vec<Instruction>) -> Result<Self> {
        ensure(!instructions.is_empty(), Errno::EINVAL)?;
        // For each instruction, a bit for each scratch word that some way there leaves unwritten.
        let mut unwritten = budget::zeroed::<u16>(instructions.len())?;
        unwritten[0] = u16::MAX;
        for (at, instruction) in instructions.iter().enumerate() {
            ensure(instruction.is_allowed(), Errno::EINVAL)?;
            let (mut missing, word) = (unwritten[at], 1 << (instruction.constant % BPF_MEMWORDS));
            match instruction.code.into() {
                BPF_ST | BPF_STX => missing &= !word,
                LOAD_SCRATCH | LOAD_X_SCRATCH => ensure(missing & word == 0, Errno::EINVAL)?,
                _ => {}
            }
            for skip in instruction.ways_on().into_iter().flatten() {
                *unwritten.get_mut(at + 1 + skip).ok_or(Errno::EINVAL)? |= missing;
            }
        }
        Ok(Self(instructions))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn run(&self, input: &Input) -> u32 {
        let (mut a, mut x, mut scratch, mut next) = (0_u32, 0_u32, [0; BPF_MEMWORDS as usize], 0);
        loop {
            let Instruction { code, skips, constant } = self.0[next];
            let (code, index) = (u32::from(code), constant as usize);
            let operand = if code & BPF_X == 0 { constant } else { x };
            next += 1;
            match code {
                RETURN_CONSTANT => return constant,
                RETURN_A => return a,
                LOAD_INPUT => a = input[index / 4],
                LOAD_LENGTH => a = size_of::<Input>() as u32,
                LOAD_CONSTANT => a = constant,
                LOAD_SCRATCH => a = scratch[index],
                LOAD_X_LENGTH => x = size_of::<Input>() as u32,
                LOAD_X_CONSTANT => x = constant,
                LOAD_X_SCRATCH => x = scratch[index],
                BPF_ST => scratch[index] = a,
                BPF_STX => scratch[index] = x,
                COPY_TO_X => x = a,
                COPY_FROM_X => a = x,
                JUMP => next += index,
                _ if code & CLASS == BPF_JMP => {
                    next += usize::from(skips[usize::from(!holds(code & OPERATION, a, operand))]);
                }
                _ => match calculate(code & OPERATION, a, operand) {
                    Some(result) => a = result,
                    // As on Linux, a division by zero returns 0.
                    None => return 0,
                },
            }
        }
    }
}

fn holds(test: u32, a: u32, operand: u32) -> bool {
    match test {
        BPF_JEQ => a == operand,
        BPF_JGT => a > operand,
        BPF_JGE => a >= operand,
        _ => a & operand != 0,
    }
}

fn calculate(operation: u32, a: u32, operand: u32) -> Option<u32> {
    Some(match operation {
        BPF_ADD => a.wrapping_add(operand),
        BPF_SUB => a.wrapping_sub(operand),
        BPF_MUL => a.wrapping_mul(operand),
        BPF_DIV => a.checked_div(operand)?,
        BPF_AND => a & operand,
        BPF_OR => a | operand,
        BPF_XOR => a ^ operand,
        BPF_LSH => a.wrapping_shl(operand),
        BPF_RSH => a.wrapping_shr(operand),
        _ => a.wrapping_neg(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_program_that_passes_the_check_runs_to_its_end() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..200_000 {
            let mut instruction = || Instruction {
                code: random.u16(..0xb0) & if random.bool() { 0xff } else { 0x67 },
                skips: [random.u8(..3), random.u8(..3)],
                constant: if random.u8(..8) == 0 { random.u32(..) } else { random.u32(..3) * 4 },
            };
            let last = Instruction { code: RETURN_A as u16, skips: [0; 2], constant: 0 };
            if let Ok(program) = Program::check(vec![instruction(), instruction(), instruction(), last]) {
                program.run(&[u32::MAX; 16]);
                accepted += 1;
            }
        }
        assert!(accepted > 1000, "{accepted}");
    }
}
