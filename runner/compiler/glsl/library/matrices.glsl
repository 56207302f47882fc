// A layout of 0 is by rows, and 1 by columns. A load's or a store's last two operands make it
// visible, or available, to the workgroup.
spirv_instruction(id = 4457) MatrixA load_a(spirv_by_reference int first, int layout_, int stride, spirv_literal int access, int scope);
spirv_instruction(id = 4457) MatrixB load_b(spirv_by_reference int first, int layout_, int stride, spirv_literal int access, int scope);
spirv_instruction(id = 4458) void store_sums(spirv_by_reference SUM_WORD first, MatrixSums sums, int layout_, int stride, spirv_literal int access, int scope);
spirv_instruction(id = 4459) MatrixSums multiply_add(MatrixA a, MatrixB b, MatrixSums sums, spirv_literal int signs);
spirv_instruction(id = 80) MatrixSums fill_sums(SUM_COMPONENT value);
#define load_MatrixA(first, stride) load_a(first, 0, stride, 0x30, 2)
#define load_MatrixB(first, stride) load_b(first, 1, stride, 0x30, 2)
#define store_matrix(first, sums, layout_, stride) store_sums(first, sums, layout_, stride, 0x28, 2)
