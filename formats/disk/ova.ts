// An appliance for VMware: an OVF descriptor (DMTF DSP0243, version 1) and a VMDK, in a tar archive.

import { UnikilnError } from "../../core/errors.ts";
import { type Manifest, roundUp } from "../../core/image.ts";
import { devicesOf } from "../firewall/rewire.ts";
import { type Content, literal } from "./content.ts";
import { tarOf } from "./tar.ts";
import { vmdkOf } from "./vmdk.ts";

const MIB = 2 ** 20;
const WORKING_MEMORY_MIB = 512;
const CIM = "http://schemas.dmtf.org/wbem/wscim/1/cim-schema/2";
/** CIM's numbers for kinds of resource. */
const [PROCESSOR, MEMORY, IDE_CONTROLLER, ETHERNET, DISK] = [3, 4, 5, 10, 17];

/** The schema wants an item's fields in the order of the alphabet. No value here has a character that XML reserves. */
function item(fields: Record<string, string | number | undefined>, index: number): string {
  const lines = Object.entries({ ...fields, InstanceID: index + 1 })
    .filter(([, value]) => value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1))
    .map(([name, value]) => `        <rasd:${name}>${value}</rasd:${name}>\n`);
  return `      <Item>\n${lines.join("")}      </Item>\n`;
}

function descriptor(manifest: Manifest, diskBytes: number, fileBytes: number): string {
  const { variant, cpus, firewall = "", unpackedBytes = 0 } = manifest;
  const devices =
    variant === "router" ? devicesOf(firewall) : variant === "minimal" ? [] : [{ name: "VM Network" }];
  const memoryMib = WORKING_MEMORY_MIB + roundUp(Math.max(0, (diskBytes + unpackedBytes) / MIB - 64), 64);
  const items = [
    { ElementName: "IDE controller", ResourceType: IDE_CONTROLLER, Address: 0 },
    {
      ElementName: "Disk",
      ResourceType: DISK,
      Parent: 1,
      AddressOnParent: 0,
      HostResource: "ovf:/disk/disk",
    },
    {
      ElementName: "Processors",
      ResourceType: PROCESSOR,
      AllocationUnits: "hertz * 10^6",
      VirtualQuantity: cpus,
    },
    {
      ElementName: "Memory",
      ResourceType: MEMORY,
      AllocationUnits: "byte * 2^20",
      VirtualQuantity: memoryMib,
    },
    ...devices.map((device, index) => ({
      ElementName: `Network adapter ${index + 1}`,
      ResourceType: ETHERNET,
      ResourceSubType: "VmxNet3",
      Connection: device.name,
      AutomaticAllocation: "true",
      Address: "mac" in device ? device.mac : undefined,
    })),
  ];
  const networks = devices.map(
    ({ name }) => `    <Network ovf:name="${name}"><Description>${name}</Description></Network>\n`,
  );
  return `<?xml version="1.0" encoding="UTF-8"?>
<Envelope xmlns="http://schemas.dmtf.org/ovf/envelope/1" xmlns:ovf="http://schemas.dmtf.org/ovf/envelope/1"
    xmlns:rasd="${CIM}/CIM_ResourceAllocationSettingData"
    xmlns:vssd="${CIM}/CIM_VirtualSystemSettingData" xmlns:vmw="http://www.vmware.com/schema/ovf">
  <References>
    <File ovf:id="file" ovf:href="disk.vmdk" ovf:size="${fileBytes}"/>
  </References>
  <DiskSection>
    <Info>The disk</Info>
    <Disk ovf:diskId="disk" ovf:fileRef="file" ovf:capacity="${diskBytes}" ovf:capacityAllocationUnits="byte"
        ovf:format="http://www.vmware.com/interfaces/specifications/vmdk.html#streamOptimized"/>
  </DiskSection>
  <NetworkSection>
    <Info>The networks</Info>
${networks.join("")}  </NetworkSection>
  <VirtualSystem ovf:id="unikiln">
    <Info>A Unikiln image</Info>
    <OperatingSystemSection ovf:id="102" vmw:osType="otherGuest64">
      <Info>The kind of guest</Info>
    </OperatingSystemSection>
    <VirtualHardwareSection>
      <Info>The machine</Info>
      <System>
        <vssd:ElementName>Virtual Hardware Family</vssd:ElementName>
        <vssd:InstanceID>0</vssd:InstanceID>
        <vssd:VirtualSystemType>vmx-13</vssd:VirtualSystemType>
      </System>
${items.map(item).join("")}    </VirtualHardwareSection>
  </VirtualSystem>
</Envelope>
`;
}

export function ovaOf(disk: Content, manifest: Manifest): Content {
  if (manifest.variant !== "minimal" && !manifest.features?.includes("vmxnet3"))
    throw new UnikilnError(
      "invalid_image",
      "This image's kernel has no driver for VMware's network. Build it again.",
    );
  const vmdk = vmdkOf(disk);
  const text = descriptor(manifest, disk.bytes, vmdk.bytes);
  // The descriptor must come first.
  return tarOf({ "unikiln.ovf": literal(new TextEncoder().encode(text)), "disk.vmdk": vmdk }, "ustar");
}
